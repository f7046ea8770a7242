#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "agent/bpf/hooks.h"
#include "agent/host/cgroup.h"
#include "agent/host/interface.h"
#include "agent/host/netns.h"
#include "agent/sandbox/doors.h"
#include "agent/sandbox/life.h"
#include "agent/sandbox/limits.h"
#include "agent/state/ledger.h"
#include "agent/walls/capture.h"
#include "agent/walls/probe.h"
#include "agent/walls/walls.h"
#include "common/files/file.h"
#include "common/ipc/packet.h"
#include "common/wire/capture.h"

/* With no address but 127.0.0.1 and ::1, the C library takes a host for one that has no network,
 * and AI_ADDRCONFIG finds no name. A host without IPv6 refuses the second. */
static int add_addresses(void)
{
    const struct in6_addr v4 = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 2}};
    const struct in6_addr v6 = {
        .s6_addr32 = {htonl(STAND_IN_PREFIX_0), htonl(STAND_IN_PREFIX_1), 0, htonl(1)}};

    interface_add_address(LOOPBACK_IFINDEX, &v6);
    return interface_add_address(LOOPBACK_IFINDEX, &v4);
}

static int make_network(struct pin *pin, struct error *error)
{
    AUTO(netns_leave) int home = netns_enter_new();
    int r = home < 0 ? home : (pin->sandbox->netns = netns_open());

    if (r >= 0)
        r = interface_bring_up(LOOPBACK_IFINDEX) ?: add_addresses();
    if (r < 0)
        return error_set(error, -r,
                         "cannot make a network namespace: %m. See the sysctl "
                         "user.max_net_namespaces.");
    return probe_topology(error) ?: sandbox_connect_netfilter(pin, error);
}

static int build(struct agent *agent, struct pin *pin, struct error *error)
{
    int r = sandbox_watch_owner(pin);

    if (r < 0)
        return error_set(error, -r,
                         "cannot watch the calling process: %m. Call from tower-agent's PID "
                         "namespace, or from one below it.");
    r = folder_make(pin->spec.target, 0755);
    if (r < 0)
        return error_set(error, -r, "cannot make the cgroup %s: %m", pin->spec.target);

    limits_enable_controllers(agent);
    hooks_keep_warm(&agent->programs, agent->sandbox_parent);
    captures_follow_grants(agent);
    r = walls_locate(pin, &pin->raised.target, error);
    if (r == 0)
        r = make_network(pin, error);
    if (r == 0)
        r = walls_raise(agent, pin, error);
    if (r == 0 && pin->state != PIN_ENFORCED)
        return error_set(error, EHOSTDOWN, "%s is frozen. Thaw it.", agent->sandbox_parent);
    return r ?: doors_open(pin, error);
}

static int attach_descriptors(struct rpc_call *call, const struct pin *pin)
{
    int r = fd_list_add_copies(&call->reply_fds, FD_LIST(pin->sandbox->netns, pin->cgroup_fd))
                ?: fd_list_add_copies(&call->reply_fds, &pin->sandbox->doors);

    return r < 0 ? error_set(&call->error, -r, "cannot hand over the sandbox: %m") : 0;
}

static int refuse_without_gateway(struct rpc_call *call, const char *cause)
{
    return error_set_code(&call->error, ECONNREFUSED, "unavailable",
                          "the gateway cannot serve a sandbox: %s. Start it with `tower up "
                          "--detach`.",
                          cause);
}

static void on_listener_taken(const struct peer_answer *answer, void *context)
{
    struct rpc_call *call = context;
    const char *id = json_text_at(call->result, "sandbox");
    struct pin *pin = agent_find(call->context, id);

    if (answer->status < 0 && pin)
        sandbox_end(pin);
    rpc_finish(call, answer->status < 0 ? refuse_without_gateway(call, answer->error.message) : 0);
}

static int hand_over(struct rpc_call *call, struct pin *pin)
{
    struct agent *agent = call->context;
    int r = attach_descriptors(call, pin);

    if (r < 0)
        return r;
    if (!peer_is_connected(&agent->gateway))
        agent->gateway_has_listeners = false;
    r = peer_call(&agent->gateway, "listener.add", sandbox_naming(pin), &pin->sandbox->doors,
                  on_listener_taken, call);
    return r < 0 ? refuse_without_gateway(call, "it is not running") : 0;
}

int sandbox_open(struct rpc_call *call)
{
    struct agent *agent = call->context;
    const struct operator_config *found;
    const char *operator_name;
    uint64_t random = 0;
    char id[sizeof(struct tower_id)];
    int r = rpc_unpack(call, "{s:s}", "operator", &operator_name);

    if (r < 0)
        return r;
    r = config_require_operator(agent->config, operator_name, &found, &call->error);
    if (r < 0)
        return error_set_code(&call->error, -r, "not_found", "%s", call->error.message);
    if (getrandom(&random, sizeof(random), 0) < 0)
        return error_set(&call->error, errno, "cannot name the sandbox: %m");
    snprintf(id, sizeof(id), "%012" PRIx64, random >> 16);

    struct pin *pin = sandbox_new(agent, id, operator_name);
    pin->sandbox->owner = call->caller.pid;
    r = agent_add(agent, pin, &call->error);
    if (r < 0) {
        sandbox_free(pin);
        return r;
    }

    r = build(agent, pin, &call->error);
    if (r == 0) {
        call->result = pin->life->to_json(pin);
        r = limits_apply(agent, pin, found->profile, call->result, &call->error);
    }
    if (r == 0)
        r = hand_over(call, pin);
    if (r < 0) {
        cgroup_destroy(pin->spec.target);
        sandbox_remove(pin);
        return r;
    }
    ledger_save(agent); /* While the gateway works, and before the caller hears. */
    return RPC_LATER;
}
