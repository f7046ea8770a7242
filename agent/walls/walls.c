#include "agent/walls/walls.h"

#include <net/if.h>
#include <stdio.h>

#include "agent/base/flow.h"
#include "agent/bpf/wall.h"
#include "agent/host/cgroup.h"
#include "agent/host/connections.h"
#include "agent/host/interface.h"
#include "agent/nft/wall.h"
#include "agent/walls/capture.h"
#include "agent/walls/probe.h"
#include "agent/walls/report.h"
#include "common/base/clock.h"
#include "common/base/log.h"

#define RETRY_INTERVAL SECOND

static int locate_cgroup(struct pin *pin, uint64_t *target, struct error *error)
{
    if (pin->cgroup_fd >= 0 && pin->raised.target && cgroup_exists(pin->cgroup_fd)) {
        *target = pin->raised.target;
        return 0;
    }
    auto_close(&pin->cgroup_fd);

    int r = cgroup_open(pin->spec.target, target);
    if (r >= 0)
        pin->cgroup_fd = r;
    if (r == -EMEDIUMTYPE || r == -ENOTDIR)
        return error_set_code(error, -r, "bad_params",
                              "%s is not a cgroup v2 folder. `findmnt -t cgroup2` shows where "
                              "those are.",
                              pin->spec.target);
    if (r < 0 && r != -ENOENT)
        return error_set(error, -r, "cannot open %s: %m", pin->spec.target);
    return 0;
}

static int locate_interface(const struct pin *pin, uint64_t *target, struct error *error)
{
    const struct spec *spec = &pin->spec;
    struct interface found;
    char name[IF_NAMESIZE];
    int r = interface_find(spec->target, &found);

    if (r == -ENODEV && pin->raised.target && if_indextoname(pin->raised.target, name))
        return error_set(error, EEXIST,
                         "%s was renamed %s, and its walls are no longer kept up. Give it back its "
                         "name, or unpin it and pin the new one.",
                         spec->target, name);
    if (r < 0)
        return r == -ENODEV ? 0 : error_set(error, -r, "cannot look up %s: %m", spec->target);
    if (spec->kind == PIN_BRIDGE ? !found.is_bridge : !found.is_port)
        return error_set_code(error, EINVAL, "bad_params",
                              "%s is not a %s. --interface takes a veth or a tap, and --bridge a "
                              "bridge.",
                              spec->target, spec->kind == PIN_BRIDGE ? "bridge" : "veth or tap");
    *target = found.index;
    return 0;
}

int walls_locate(struct pin *pin, uint64_t *target, struct error *error)
{
    *target = 0;
    return spec_is_on_cgroup(&pin->spec) ? locate_cgroup(pin, target, error)
                                         : locate_interface(pin, target, error);
}

static bool leads_to_gateway(const struct tower_flow *flow, const union socket_address *listen)
{
    union socket_address peer = flow_peer(flow);
    struct in6_addr dialled = socket_address_ip(&peer), bound = socket_address_ip(listen);
    bool everywhere = listen->any.sa_family == AF_INET ? listen->v4.sin_addr.s_addr == INADDR_ANY
                                                       : IN6_IS_ADDR_UNSPECIFIED(&bound);

    if (flow->protocol != IPPROTO_TCP || flow->port != socket_address_port(listen))
        return false;
    return (everywhere || IN6_ARE_ADDR_EQUAL(&dialled, &bound)) && interface_has_address(&dialled);
}

void walls_find_gateway(const struct agent *agent, struct pin *pin)
{
    for (size_t i = 0; i < pin->spec.flow_count; i++)
        pin->spec.flows[i].is_gateway =
            leads_to_gateway(&pin->spec.flows[i], &agent->config->gateway.listen);
}

static int filter_bridge_ports(const struct pin *pin, struct error *error)
{
    if (access("/proc/sys/net/bridge/bridge-nf-call-iptables", F_OK) < 0)
        return error_set(error, ENOENT,
                         "nftables cannot see what passes between the ports of a bridge. Run "
                         "`modprobe br_netfilter`, and add it to /etc/modules-load.d.");

    int r = pin->raised.target ? interface_filter_ports(pin->raised.target) : 0;
    return r < 0 ? error_set(error, -r, "cannot set nf_call_iptables on the bridge: %m") : 0;
}

static int raise_nft(struct pin *pin, bool anew, struct error *error)
{
    if (pin->spec.kind == PIN_CGROUP && !pin->raised.cgroup_level)
        pin->raised.cgroup_level = cgroup_depth(pin->cgroup_fd);

    int r = nft_wall_raise(pin, anew, error);
    return r == 0 && pin->spec.kind == PIN_BRIDGE ? filter_bridge_ports(pin, error) : r;
}

static int settle_state(struct agent *agent, struct pin *pin, int status, const struct error *error)
{
    enum pin_state state = status == 0 ? PIN_ENFORCED : PIN_BROKEN;

    if (status == -EHOSTDOWN)
        state = PIN_WAITING;
    if (state == PIN_BROKEN && pin->state != PIN_BROKEN)
        log_error("%s: %s", pin->spec.target, error->message);
    if (state == PIN_BROKEN)
        pin->problem = *error;
    if (state != pin->state)
        agent_note_change(agent);
    pin->state = state;
    pin->retry_at = clock_monotonic() + RETRY_INTERVAL;
    return state == PIN_BROKEN ? status : 0;
}

void walls_lose_sight(struct agent *agent, struct pin *pin, const struct error *cause)
{
    pin->broken[LAYER_BPF] = pin->broken[LAYER_NFT] = true;
    settle_state(agent, pin, -EIO, cause);
}

static void cut_connections(const struct pin *pin)
{
    int r = pin->spec.kind == PIN_CGROUP ? connections_cut(&pin->spec) : 0;

    if (r < 0)
        log_warning("%s: its open connections will stall, as they cannot be aborted: %s",
                    pin->spec.target, strerror(-r));
}

static int raise_both(struct agent *agent, struct pin *pin, bool new_table, struct error *error)
{
    struct error nft_error;
    int r = 0, nft_status = 0;

    walls_find_gateway(agent, pin);
    if (pin->raised.target)
        r = bpf_wall_raise(&agent->programs, pin, error) ?: capture_write(agent, pin, error);
    if (pin->raised.target || pin->spec.kind == PIN_BRIDGE)
        nft_status = raise_nft(pin, new_table, r == 0 ? error : &nft_error);
    pin->broken[LAYER_BPF] = r < 0;
    pin->broken[LAYER_NFT] = nft_status < 0;
    if (r == 0)
        r = nft_status;
    if (r == 0)
        r = pin->raised.target ? probe_walls(&agent->programs, pin, error) : -EHOSTDOWN;
    if (pin->raised.target && (r == 0 || r == -EHOSTDOWN))
        cut_connections(pin);
    agent->unsaved = true;
    return settle_state(agent, pin, r, error);
}

int walls_raise(struct agent *agent, struct pin *pin, struct error *error)
{
    int r = raise_both(agent, pin, false, error);

    return r < 0 ? error_set_code(error, -r, "wall_failed", "%s", error->message) : 0;
}

static bool nft_changed(struct pin *pin, struct error *change)
{
    struct interface bridge;

    if (nft_wall_changed(pin, change))
        return true;
    if (pin->spec.kind == PIN_BRIDGE && pin->state == PIN_ENFORCED &&
        interface_find(pin->spec.target, &bridge) == 0 && !bridge.filters_ports)
        return error_set(change, EIO, "nf_call_iptables was turned off on the bridge");
    return false;
}

/* A target that is removed during an inspection takes walls with it. That is no tampering. */
static bool target_has_gone(const struct pin *pin)
{
    struct interface found;

    if (spec_is_on_cgroup(&pin->spec))
        return !cgroup_exists(pin->cgroup_fd);

    int r = interface_find(pin->spec.target, &found);
    return (r == 0 || r == -ENODEV) && found.index != pin->raised.target;
}

/* A repair that fails gets one row at once, and another when it has succeeded. */
static void record_repair(struct agent *agent, struct pin *pin, enum layer layer,
                          const char *change)
{
    char *unrepaired = pin->unrepaired[layer];

    if (!pin->broken[layer] && (change || *unrepaired)) {
        report_tamper(agent, pin, layer, *unrepaired ? unrepaired : change, true);
        *unrepaired = '\0';
    } else if (change && !*unrepaired) {
        report_tamper(agent, pin, layer, change, false);
        snprintf(unrepaired, sizeof(pin->unrepaired[layer]), "%s", change);
    }
}

void walls_inspect(struct agent *agent, struct pin *pin, bool renew)
{
    bool retry = pin->state != PIN_ENFORCED && clock_monotonic() >= pin->retry_at;
    struct error changes[LAYER_COUNT], error;
    bool changed[LAYER_COUNT];

    changed[LAYER_BPF] = bpf_wall_changed(&agent->programs, pin, &changes[LAYER_BPF]);
    changed[LAYER_NFT] = nft_changed(pin, &changes[LAYER_NFT]);
    if ((changed[LAYER_BPF] || changed[LAYER_NFT]) && target_has_gone(pin))
        return;

    /* An old table takes its counter with it. */
    if (changed[LAYER_NFT])
        report_last_drops(agent, pin);

    if (renew || changed[LAYER_BPF] || changed[LAYER_NFT] || (retry && pin->state == PIN_BROKEN))
        raise_both(agent, pin, changed[LAYER_NFT], &error);
    else if (retry && pin->raised.target)
        settle_state(agent, pin, probe_walls(&agent->programs, pin, &error), &error);

    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        record_repair(agent, pin, layer, changed[layer] ? changes[layer].message : NULL);
}

void walls_lower(struct agent *agent, struct pin *pin, bool for_good)
{
    report_last_drops(agent, pin);
    if (for_good || (pin->raised.target && pin->spec.kind != PIN_BRIDGE))
        nft_wall_lower(pin);
    bpf_wall_lower(&agent->programs, pin);
    bpf_wall_let_go(pin);
    pin->raised.target = 0;
    pin->state = PIN_WAITING;
    agent_note_change(agent);
}
