#include "cli/stack/walls.h"

#include "cli/stack/links.h"
#include "cli/stack/network.h"
#include "cli/stack/spec.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/host/cgroup.h"
#include "common/ipc/rpc.h"

/* Six containers may be asking at once, and each wall is probed. */
#define PIN_TIMEOUT (60 * SECOND)

static int set_pin(const struct layout *layout, json_t *pin, struct error *error)
{
    AUTO(rpc_close) struct rpc_client agent = RPC_CLIENT_CLOSED;
    int r = rpc_connect(&agent, layout, SERVICE_AGENT, error);

    if (r < 0) {
        json_decref(pin);
        return r;
    }
    agent.timeout = PIN_TIMEOUT;
    return rpc_call(&agent, "pin.set", pin, NULL, error);
}

int walls_close_bridges(const struct layout *layout, const struct stack_config *stack,
                        struct error *error)
{
    for (enum network network = 0; network < NETWORK_COUNT; network++) {
        int r = set_pin(layout, network_bridge_pin(stack, network), error);

        if (r < 0) {
            error_prefix(error, "cannot close the bridge %s", network_bridge(network));
            return r;
        }
    }
    return 0;
}

/* A runtime may ignore the cgroup that it was given, as `runsc --ignore-cgroups` does. */
static int check_cgroup(pid_t pid, struct error *error)
{
    AUTO(free) char *path = xasprintf("/proc/%d/cgroup", pid);
    AUTO(buffer_release) struct buffer lines = {0};

    buffer_append(&lines, SLICE("\n"));

    int r = file_read(path, 64 * 1024, &lines);
    if (r < 0)
        return error_set(error, -r, "cannot read %s: %m", path);
    if (!strstr(buffer_string(&lines), "\n0::" RUNTIME_CGROUP "/"))
        return error_set(error, EPERM,
                         "the runtime did not put the container below the cgroup " RUNTIME_CGROUP
                         ". It needs cgroup v2, and must not be told to ignore cgroups.");
    return 0;
}

/* The container's mount and network namespaces already hide the host's UNIX sockets. */
static int pin_parent_cgroup(const struct layout *layout, const char *gateway,
                             const char *operator_name, struct error *error)
{
    const char *hierarchy;
    int r = cgroup_hierarchy(&hierarchy, error);

    if (r < 0)
        return r;
    return set_pin(layout,
                   json_pack("{s:s+,s:[s],s:b,s:[s],s:s}", "cgroup", hierarchy, RUNTIME_CGROUP,
                             "allow", gateway, "allow_loopback", true, "allow_unix", "any",
                             "capture", operator_name),
                   error);
}

int walls_pin_container(const struct layout *layout, const struct stack_config *stack, pid_t pid,
                        struct error *error)
{
    struct address_text gateway = network_gateway(stack);
    AUTO(json_decref) json_t *veths = json_array();
    int r = check_cgroup(pid, error);

    if (r == 0)
        r = links_find_host_ends(pid, veths, error);
    if (r == 0)
        r = pin_parent_cgroup(layout, gateway.text, stack->operator_name, error);
    for (size_t i = 0; r == 0 && i < json_array_size(veths); i++)
        r = set_pin(layout,
                    json_pack("{s:O,s:[s],s:b,s:s}", "interface", json_array_get(veths, i), "allow",
                              gateway.text, "transient", true, "capture", stack->operator_name),
                    error);
    if (r < 0)
        error_prefix(error, "cannot pin the container");
    return r;
}
