#include "gateway/server/control.h"

#include "gateway/server/listener.h"
#include "gateway/server/worker.h"
#include "gateway/shared/snapshot.h"

#define SANDBOX_NAME_MAX 128

static int prepare(void *context, struct config *config, void **prepared, struct error *error)
{
    const struct control *control = context;
    struct snapshot *next;

    if (control->listen_override.any.sa_family != AF_UNSPEC)
        config->gateway.listen = control->listen_override;

    int status = snapshot_new(config, snapshot_current(), &next, error);

    snapshot_leave_thread();
    if (status < 0)
        return status;
    if (!control->governor.path)
        next->own[OWN_REMOTE_GOVERNOR] = control->governor.tcp;
    *prepared = next;
    return 0;
}

static void release(void *snapshot)
{
    snapshot_unref(snapshot);
}

static int check(void *context, const void *snapshot, struct error *error)
{
    const struct gateway_config *now = &snapshot_current()->config->gateway;
    const struct gateway_config *next = &((const struct snapshot *)snapshot)->config->gateway;
    const char *key = NULL;

    (void)context;
    /* Binding and marking a listener takes capabilities that the gateway has given up. */
    if (strcmp(socket_address_format(&now->listen).text,
               socket_address_format(&next->listen).text) != 0)
        key = "listen";
    if (now->workers != next->workers)
        key = "workers";
    if (key)
        return error_set(error, EBUSY,
                         "gateway.%s changes only at a restart; run `tower down` and `tower up`",
                         key);
    return 0;
}

static void adopt(void *context, void *snapshot)
{
    (void)context;
    snapshot_publish(snapshot);
    snapshot_current();
    workers_refresh();
}

int control_load(struct control *control, struct error *error)
{
    return config_follower_new(control->loop, &control->layout,
                               &(struct config_user){control, prepare, release, check, adopt},
                               &control->follower, error);
}

static int reload(struct rpc_call *call)
{
    return config_follower_reload(((struct control *)call->context)->follower, call);
}

static int status(struct rpc_call *call)
{
    const struct gateway_config *config = &snapshot_current()->config->gateway;
    struct connection_limits limits = connection_limits_of(snapshot_current()->config);

    call->result = json_pack("{s:s, s:I, s:I, s:I, s:I, s:o}", "listen",
                             socket_address_format(&config->listen).text, "workers",
                             (json_int_t)workers_count(), "connections",
                             (json_int_t)origin_connections_in_all(), "max_connections",
                             (json_int_t)limits.in_all, "max_connections_per_sandbox",
                             (json_int_t)limits.per_sandbox, "sandboxes", listeners_describe());
    return 0;
}

static int unpack_sandbox(struct rpc_call *call, const char **sandbox)
{
    int status = rpc_unpack(call, "{s:s}", "sandbox", sandbox);

    if (status == 0 && (!**sandbox || strlen(*sandbox) > SANDBOX_NAME_MAX))
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "a sandbox's name has 1 to %d bytes", SANDBOX_NAME_MAX);
    return status;
}

static int add_listener(struct rpc_call *call)
{
    struct control *control = call->context;
    const char *sandbox;
    int status = unpack_sandbox(call, &sandbox);

    if (status < 0)
        return status;

    int doors[DOOR_COUNT];

    for (size_t i = 0; i < DOOR_COUNT; i++)
        doors[i] = i < call->fds.count ? TAKE_FD(call->fds.fds[i]) : -1;
    return listener_add(control->loop, sandbox, json_text_at(call->params, "operator"), doors,
                        &call->error);
}

static int remove_listener(struct rpc_call *call)
{
    const char *sandbox;
    int status = unpack_sandbox(call, &sandbox);

    if (status == 0)
        listener_remove(sandbox);
    return status;
}

static const struct rpc_method methods[] = {
    {"listener.add", ROLE_ADMIN, add_listener},
    {"listener.remove", ROLE_ADMIN, remove_listener},
    {"reload", ROLE_ADMIN, reload},
    {"status", ROLE_ADMIN | ROLE_PANEL, status},
    {0},
};

struct rpc_server *control_server_new(struct control *control)
{
    return rpc_server_new(
        control->loop,
        &(struct rpc_options){.methods = methods, .context = control, .max_message = 4096});
}
