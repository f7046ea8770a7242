#include "cli/audit/fleet.h"
#include "cli/base/command.h"
#include "cli/base/output.h"
#include "cli/base/pins.h"
#include "cli/base/trouble.h"
#include "cli/services/supervisor.h"
#include "common/base/clock.h"

#define ANSWER_LIMIT (3 * SECOND)

/* The socket tells the truth, whoever started the service. */
static json_t *ask_service(const struct layout *layout, enum service service)
{
    AUTO(rpc_close) struct rpc_client client = RPC_CLIENT_CLOSED;
    struct ucred server = {0};
    json_t *details = NULL;
    struct error error;
    int r = rpc_connect(&client, layout, service, &error);

    if (r == 0) {
        getsockopt(client.channel.fd, SOL_SOCKET, SO_PEERCRED, &server,
                   &(socklen_t){sizeof(server)});
        client.timeout = ANSWER_LIMIT;
        r = rpc_call(&client, "status", NULL, &details, &error);
    }
    if (r == -ETIMEDOUT || r == -EAGAIN)
        return json_pack("{s:i,s:s}", "pid", server.pid, "state", "unresponsive");
    if (r == -EACCES)
        return json_pack("{s:n,s:s}", "pid", "state", "unknown");
    if (r < 0 && r != -EREMOTEIO)
        return json_pack("{s:n,s:s}", "pid", "state", "stopped");

    /* Being turned away is no fault of the service's. */
    bool turned_away = r < 0 && strcmp(error.code, "forbidden") == 0;
    return json_pack("{s:i,s:s,s:o*,s:s*}", "pid", server.pid, "state", "running", "details",
                     details, turned_away ? "forbidden" : "problem", r < 0 ? error.message : NULL);
}

static json_t *ask_services(const struct layout *layout)
{
    AUTO(rpc_close) struct rpc_client supervisor = RPC_CLIENT_CLOSED;
    AUTO(json_decref) json_t *supervised = NULL;
    json_t *services = json_object();
    struct error ignored;

    if (supervisor_connect(&supervisor, layout, &ignored) == 0) {
        supervisor.timeout = ANSWER_LIMIT;
        rpc_call(&supervisor, "status", NULL, &supervised, &ignored);
    }
    for (enum service each = 0; each < CORE_SERVICE_COUNT; each++) {
        json_t *known = json_object_get(supervised, service_name(each));
        const char *state = json_text_at(known, "state");
        bool in_between = state && strcmp(state, "running") != 0;
        json_t *service = in_between ? json_object() : ask_service(layout, each);

        if (known)
            json_object_update_missing(service, known);
        json_object_set_new(services, service_name(each), service);
    }
    return services;
}

static void print_services(json_t *services)
{
    AUTO(table_free) struct table *table = table_new("SERVICE", "STATE", "PID", "NOTE", NULL);
    const char *name;
    json_t *service;

    json_object_foreach(services, name, service) {
        const char *state = text_at(service, "state");
        json_int_t pid = json_number_at(service, "pid");

        table_cell(table, STYLE_PLAIN, "%s", name);
        table_cell(table, strcmp(state, "running") == 0 ? STYLE_GOOD : STYLE_BAD, "%s", state);
        table_cell(table, STYLE_PLAIN, "%.0lld", pid);
        table_cell(table, STYLE_WARN, "%s", json_text_at(service, "problem") ?: trouble_in(json_object_get(service, "details")) ?: "");
    }
    table_print(table, stdout);
}

/* The agent and vaultd answer only root. Others hear from the governor what the agent last said. */
static int add_hearsay(json_t *status, struct error *error)
{
    json_t *services = json_object_get(status, "services"), *service;
    json_t *governor = json_object_get(services, "governor");
    json_t *host = json_object_get(json_object_get(governor, "details"), "host");
    json_t *vault = json_object_get(host, "vault");
    bool down = strcmp(text_at(vault, "status"), "down") == 0;
    const char *name;

    if (json_text_at(governor, "forbidden"))
        return error_set(error, EPERM, "%s", json_text_at(governor, "forbidden"));
    json_object_foreach(services, name, service)
        json_object_del(service, "forbidden");
    if (!host || strcmp(text_at(json_object_get(services, "agent"), "state"), "running") != 0)
        return 0;
    json_object_update_existing(status, host);
    json_object_update_new(json_object_get(services, "vaultd"),
                           json_pack("{s:s,s:O*}", "state", down ? "stopped" : "running", "details",
                                     down ? NULL : vault));
    return 0;
}

static int run_status(struct invocation *call)
{
    if (access(call->layout.run, F_OK) < 0 && access(call->layout.config, F_OK) < 0)
        return error_set(
            &call->error, errno,
            errno == EACCES
                ? "cannot reach %s: %m. Use sudo."
                : "there is no instance at %s. Check --dir, or make one with `tower init`.",
            call->layout.config);
    if (flag_given(call, "fleet"))
        return fleet_print(call);

    AUTO(json_decref)
    json_t *status =
        json_pack("{s:o,s:[],s:[]}", "services", ask_services(&call->layout), "pins", "sandboxes");
    json_t *services = json_object_get(status, "services");
    json_t *walls = json_object_get(json_object_get(services, "agent"), "details");

    if (walls)
        json_object_update_existing(status, walls);
    else
        json_object_set_new(status, "pins", pins_stored(&call->layout));
    if (add_hearsay(status, &call->error) < 0)
        return -EPERM;
    if (flag_given(call, "json")) {
        print_json(status);
        return 0;
    }
    print_services(services);
    pins_print(json_object_get(status, "pins"), json_object_get(status, "sandboxes"));
    return 0;
}

COMMAND(status) = {
    .name = "status",
    .group = GROUP_OBSERVE,
    .unprivileged = true,
    .summary = "Show the services, the pins and the sandboxes",
    .example = "tower status",
    .flags = (const struct flag[]){JSON_FLAG,
                                   {.name = "fleet", .help = "Show every host on the shared store"},
                                   {0}},
    .run = run_status,
};
