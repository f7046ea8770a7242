#include "gateway/server/control.h"

#include <malloc.h>

#include "common/log.h"
#include "gateway/server/listener.h"
#include "gateway/server/worker.h"
#include "gateway/shared/snapshot.h"

#define SANDBOX_NAME_MAX 128

static int check_reloadable(const struct gateway_config *now, const struct gateway_config *next,
                            struct error *error)
{
    const char *key = NULL;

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

int control_load(struct control *control, struct error *error)
{
    AUTO(config_free) struct config *config = NULL;
    const struct snapshot *previous = snapshot_current();
    struct snapshot *next;
    int status = config_load_applied(&control->layout, &config, error);

    if (status < 0)
        return status;
    if (control->listen_override.any.sa_family != AF_UNSPEC)
        config->gateway.listen = control->listen_override;
    if (previous && check_reloadable(&previous->config->gateway, &config->gateway, error) < 0)
        return -EBUSY;
    if ((status = snapshot_new(TAKE_PTR(config), previous, &next, error)) < 0)
        return status;
    if (!control->governor.path)
        next->own[OWN_REMOTE_GOVERNOR] = control->governor.tcp;
    snapshot_publish(next);
    snapshot_current();
    return 0;
}

static int reload(struct rpc_call *call)
{
    int status = control_load(call->context, &call->error);

    if (status < 0)
        return status;
    workers_refresh();
    malloc_trim(0);
    log_info("reloaded the configuration");
    return 0;
}

static int status(struct rpc_call *call)
{
    const struct gateway_config *config = &snapshot_current()->config->gateway;
    struct connection_limits limits = connection_limits_of(config);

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

    int fd = call->fds.count == 1 ? TAKE_FD(call->fds.fds[0]) : -1;

    return listener_add(control->loop, sandbox, fd, &call->error);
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
