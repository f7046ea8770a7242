#include "sandbox/lease.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "sandbox/confine.h"

enum { FD_NETWORK, FD_CGROUP, FD_DOORS };

int lease_ask(struct run_lease *lease, bool *closes_sockets, struct error *error)
{
    AUTO(json_decref) json_t *status = NULL;
    int r = rpc_connect(&lease->agent, lease->layout, SERVICE_AGENT, error);

    lease->agent.timeout = MINUTE; /* The first sandbox may load kernel modules. */
    *closes_sockets = confine_closes_sockets();
    if (r == 0 && !*closes_sockets)
        r = rpc_call(&lease->agent, "status", NULL, &status, error);
    /* The security module that judges families also judges whose a socket is. */
    *closes_sockets |=
        json_is_true(json_object_get(json_object_get(status, "kernel"), "socket_families"));
    return r
               ?: rpc_request(&lease->agent, "sandbox.open",
                              json_pack("{s:s}", "operator", lease->who->name), NULL, error);
}

int lease_begin(struct run_lease *lease, struct kept_run *run, json_t *description,
                struct error *error)
{
    AUTO(json_decref) json_t *params = description;
    struct fd_list fds = {0};
    int r = rpc_await(&lease->agent, &lease->walls, &fds, error);

    rpc_close(&lease->agent);
    if (r < 0)
        return r;
    lease->sandbox = json_text_at(lease->walls, "sandbox");
    if (!lease->sandbox || fds.count <= FD_DOORS)
        return error_set(error, EPROTO,
                         "tower-agent's reply lacks a sandbox. If Tower was upgraded, restart it");
    run->network = fds.fds[FD_NETWORK];
    run->cgroup = fds.fds[FD_CGROUP];
    for (size_t i = FD_DOORS; i < fds.count; i++)
        lease->doors.fds[lease->doors.count++] = fds.fds[i];

    json_object_update_new(
        params, json_pack("{s:s,s:s}", "sandbox", lease->sandbox, "operator", lease->who->name));
    r = rpc_call_once(lease->layout, SERVICE_GOVERNOR, "run.begin", TAKE_PTR(params),
                      &lease->credentials, error);
    if (r < 0)
        return r;
    run->token = json_text_at(lease->credentials, "token");
    return run->token ? 0 : error_set(error, EPROTO, "the governor's reply lacks a token");
}

int lease_log_disarmed(struct run_lease *lease, const json_t *notes, uint64_t timeout)
{
    AUTO(rpc_close) struct rpc_client governor = RPC_CLIENT_CLOSED;
    struct error ignored;

    if (lease->rows_logged == json_array_size(notes))
        return 0;

    int r = rpc_connect(&governor, lease->layout, SERVICE_GOVERNOR, &ignored);
    governor.timeout = timeout;
    while (r == 0 && lease->rows_logged < json_array_size(notes)) {
        json_t *row = json_pack("{s:s,s:s,s:s}", "event", "run.disarmed", "sandbox", lease->sandbox,
                                "operator", lease->who->name);
        /* A batch that is sent twice is stored once. */
        AUTO(free) char *batch = xasprintf("%s-note-%zu", lease->sandbox, lease->rows_logged);

        json_object_update(row, json_array_get(notes, lease->rows_logged));
        r = rpc_call(&governor, "audit.append",
                     json_pack("{s:s,s:[o]}", "batch", batch, "events", row), NULL, &ignored);
        lease->rows_logged += r == 0;
    }
    return r;
}

static json_t *collect(const struct run_lease *lease, enum service service, const char *method,
                       json_t *ending, const char *what, json_t *warnings)
{
    AUTO(rpc_close) struct rpc_client client = RPC_CLIENT_CLOSED;
    json_t *result = NULL;
    struct error error;
    int r = rpc_connect(&client, lease->layout, service, &error);

    client.timeout = MINUTE; /* The report is read from the log. */
    if (r < 0 || rpc_call(&client, method, json_incref(ending), &result, &error) < 0) {
        error_prefix(&error, "this run's %s cannot be listed", what);
        json_array_append_new(warnings, text_to_json(slice_of(error.message)));
    }
    return result;
}

/* The agent keeps the ending for a governor that is away, so either call makes the row. */
json_t *lease_end(struct run_lease *lease, json_t *ending)
{
    json_t *warnings = json_array();
    json_t *report = json_pack("{s:o}", "warnings", warnings);

    json_object_set_new(ending, "sandbox", json_string(lease->sandbox));
    json_object_update_new(
        report, collect(lease, SERVICE_AGENT, "sandbox.close", ending, "drops", warnings));
    json_object_update_existing(ending, report);
    json_object_update_new(
        report, collect(lease, SERVICE_GOVERNOR, "run.end", ending, "refusals", warnings));
    json_object_update_missing(report, ending);
    return report;
}
