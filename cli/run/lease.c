#include "cli/run/lease.h"

#include "cli/admin.h"
#include "common/clock.h"
#include "common/log.h"

enum { FD_NETWORK, FD_CGROUP, FD_LISTENER };

static int raise_walls(struct lease *lease, const char *operator_name, struct error *error)
{
    AUTO(rpc_close) struct rpc_client agent = RPC_CLIENT_CLOSED;
    struct fd_list received = {0};
    int status = rpc_connect(&agent, lease->layout, SERVICE_AGENT, error);

    agent.timeout = MINUTE; /* The first sandbox may load kernel modules. */
    if (status == 0)
        status =
            rpc_call_with_fds(&agent, "sandbox.open", json_pack("{s:s}", "operator", operator_name),
                              NULL, &lease->walls, &received, error);
    if (status < 0)
        return status;

    if (received.count > FD_LISTENER) {
        lease->network = TAKE_FD(received.fds[FD_NETWORK]);
        lease->cgroup = TAKE_FD(received.fds[FD_CGROUP]);
        lease->listener = TAKE_FD(received.fds[FD_LISTENER]);
    }
    fd_list_close(&received);
    if (json_unpack(lease->walls, "{s:s, s:s}", "sandbox", &lease->sandbox, "gateway",
                    &lease->gateway) < 0 ||
        lease->cgroup < 0)
        return error_set(error, EPROTO,
                         "the agent's reply lacks a sandbox. If Tower was upgraded, restart it");
    return 0;
}

int lease_begin(struct lease *lease, const struct layout *layout, const char *operator_name,
                struct error *error)
{
    *lease = (struct lease){.layout = layout, .network = -1, .cgroup = -1, .listener = -1};

    int status = raise_walls(lease, operator_name, error);
    if (status < 0)
        return status;

    status = rpc_call_once(layout, SERVICE_GOVERNOR, "token.create",
                           json_pack("{s:s, s:s, s:s}", "operator", operator_name, "sandbox",
                                     lease->sandbox, "actor", admin_actor()),
                           &lease->credentials, error);
    if (status < 0)
        return status;
    lease->token = json_text_at(lease->credentials, "token");
    return lease->token ? 0 : error_set(error, EPROTO, "the governor's reply lacks a token");
}

static void collect(const struct lease *lease, enum service service, const char *method,
                    const char *list, json_t *findings)
{
    AUTO(json_decref) json_t *result = NULL;
    struct error error;

    if (rpc_call_once(lease->layout, service, method,
                      json_pack("{s:s, s:s}", "sandbox", lease->sandbox, "actor", admin_actor()),
                      &result, &error) == 0)
        json_object_set(findings, list, json_object_get(result, list));
    else if (lease->token)
        log_warning("this run's %s cannot be listed: %s", list, error.message);
}

json_t *lease_end(struct lease *lease)
{
    json_t *findings = json_object();

    if (lease->sandbox) {
        collect(lease, SERVICE_GOVERNOR, "sandbox.end", "refusals", findings);
        collect(lease, SERVICE_AGENT, "sandbox.close", "drops", findings);
    }
    auto_close(&lease->network);
    auto_close(&lease->cgroup);
    auto_close(&lease->listener);
    json_decref(lease->walls);
    json_decref(lease->credentials);
    *lease = (struct lease){.network = -1, .cgroup = -1, .listener = -1};
    return findings;
}
