#include "agent/nft/ruleset.h"

#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include "agent/base/flow.h"
#include "agent/host/netfilter.h"
#include "common/base/memory.h"

#define LOGGED_PER_SECOND 200

/* Before conntrack, NAT and whatever rewrites marks: a rule sees what the process dialled. */
#define PRIORITY_RAW (-300)

static void add_record_chain(struct nft_batch *batch, const struct pin *pin)
{
    AUTO(free) char *prefix = xasprintf("%s%s", pin->netfilter->prefix, pin->id.text);

    /* A rule that stands for another pin's level proves nothing, since it may go with that pin. */
    rule_begin(batch, "record", "tower-agent's proof that this wall stands");
    match_mark(batch, true, TOWER_PROBE_MARK);
    if (pin->spec.kind == PIN_CGROUP)
        match_cgroup(batch, pin->raised.cgroup_level, pin->raised.target);
    rule_count(batch, COUNTER_PROBES);
    rule_end(batch);

    rule_begin(batch, "record", NULL);
    match_mark(batch, true, TOWER_PROBE_MARK);
    rule_drop(batch);

    /* In this order, whatever the agent finds counted is already in its log socket. */
    rule_begin(batch, "record", NULL);
    match_rate(batch, LOGGED_PER_SECOND);
    rule_log(batch, pin->netfilter->log_group, prefix);
    rule_end(batch);

    rule_begin(batch, "record", NULL);
    rule_count(batch, COUNTER_DROPS);
    rule_end(batch);
}

/* A reset ends connect() at once. It is sent only where it need not cross the wall itself. */
static void refuse_the_rest(struct nft_batch *batch, const char *chain, bool reset)
{
    rule_begin(batch, chain, NULL);
    rule_jump(batch, "record");
    if (reset) {
        rule_begin(batch, chain, NULL);
        match_protocol(batch, IPPROTO_TCP);
        rule_reset(batch);
    }
    rule_begin(batch, chain, NULL);
    rule_drop(batch);
}

/* `server` is the end of the packet at which the flow's destination stands. */
static void match_flow(struct nft_batch *batch, const struct tower_flow *flow, enum end server)
{
    match_family(batch, flow_family(flow));
    match_network(batch, END_SOURCE, server == END_SOURCE ? &flow->to : &flow->from);
    match_network(batch, END_DESTINATION, server == END_SOURCE ? &flow->from : &flow->to);
    match_protocol(batch, flow->protocol);
    match_port(batch, server, flow->port);
}

static void accept_requests(struct nft_batch *batch, const char *chain, const struct spec *spec)
{
    for (size_t i = 0; i < spec->flow_count; i++) {
        rule_begin(batch, chain, NULL);
        match_flow(batch, &spec->flows[i], END_DESTINATION);
        rule_accept(batch);
    }
}

static void accept_replies(struct nft_batch *batch, const char *chain, const struct spec *spec)
{
    for (size_t i = 0; i < spec->flow_count; i++) {
        rule_begin(batch, chain, NULL);
        match_flow(batch, &spec->flows[i], END_SOURCE);
        if (spec->flows[i].protocol == IPPROTO_TCP)
            match_tcp_flags(batch, TH_SYN | TH_ACK, false, TH_SYN);
        rule_accept(batch);
    }
}

/* A SYN-ACK carries the mark of the listener that sends it. */
static void silence_impostor(struct nft_batch *batch, const char *chain,
                             const struct tower_flow *flow)
{
    rule_begin(batch, chain, "only the gateway may answer at its address");
    match_flow(batch, flow, END_SOURCE);
    match_tcp_flags(batch, TH_SYN, true, TH_SYN);
    match_mark(batch, false, TOWER_GATEWAY_MARK);
    rule_drop(batch);
}

/* Spares the caller a timeout. It is not enough alone: a socket in TIME_WAIT hides the listener. */
static void reset_call_to_impostor(struct nft_batch *batch, const struct tower_flow *flow)
{
    rule_begin(batch, "input", "only the gateway may listen at its address");
    match_flow(batch, flow, END_DESTINATION);
    match_foreign_socket(batch, TOWER_GATEWAY_MARK);
    rule_reset(batch);
}

/* On input, finding a packet's socket costs a lookup, so only packets that could start something
 * are asked. */
void ruleset_add_junction(struct nft_batch *batch, const struct junction *junction)
{
    batch_add_table(batch, "the pins on cgroups");
    batch_add_map(batch, "leaving");
    batch_add_map(batch, "entering");
    batch_add_chain(batch, "output", &(struct base_chain){NF_INET_LOCAL_OUT, PRIORITY_RAW - 1});
    batch_add_chain(batch, "input", &(struct base_chain){NF_INET_LOCAL_IN, PRIORITY_RAW - 1});
    batch_flush_rules(batch, "output");
    batch_flush_rules(batch, "input");

    rule_begin(batch, "input", NULL);
    match_protocol(batch, IPPROTO_TCP);
    match_tcp_flags(batch, TH_SYN | TH_ACK, false, TH_SYN);
    rule_accept(batch);
    for (size_t i = 0; i < junction->gateway_count; i++) {
        silence_impostor(batch, "output", &junction->gateways[i]);
        reset_call_to_impostor(batch, &junction->gateways[i]);
    }

    /* Of nested pins the inner one comes first, or the outer would take its probe. */
    for (unsigned level = MAX_CGROUP_LEVEL; level > 0; level--) {
        if (!junction->has_level[level])
            continue;
        rule_begin(batch, "output", NULL);
        rule_jump_by_cgroup(batch, level, "leaving");
        for (const uint8_t *each = (const uint8_t[]){IPPROTO_TCP, IPPROTO_UDP, 0}; *each; each++) {
            rule_begin(batch, "input", NULL);
            match_protocol(batch, *each);
            rule_jump_by_cgroup(batch, level, "entering");
        }
    }
}

static void add_cgroup_rules(struct nft_batch *batch, const struct spec *spec)
{
    accept_requests(batch, "leaving", spec);
    refuse_the_rest(batch, "leaving", true);
    refuse_the_rest(batch, "entering", true);
}

static void add_sandbox_rules(struct nft_batch *batch, const struct spec *spec)
{
    uint32_t loopback = LOOPBACK_IFINDEX;

    (void)spec;
    rule_begin(batch, "output", NULL);
    match_meta(batch, NFT_META_OIF, true, &loopback, sizeof(loopback));
    match_mark(batch, false, TOWER_PROBE_MARK);
    rule_accept(batch);
    refuse_the_rest(batch, "output", true);

    rule_begin(batch, "input", NULL);
    match_meta(batch, NFT_META_IIF, true, &loopback, sizeof(loopback));
    rule_accept(batch);
    refuse_the_rest(batch, "input", false);
}

static void accept_icmp(struct nft_batch *batch, const char *chain, int family, uint8_t type,
                        int code)
{
    rule_begin(batch, chain, NULL);
    match_family(batch, family);
    match_protocol(batch, family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6);
    match_transport_byte(batch, 0, type);
    if (code >= 0)
        match_transport_byte(batch, 1, code);
    rule_accept(batch);
}

/* The same as is_upkeep() in bpf/interface.bpf.c. */
static void accept_upkeep(struct nft_batch *batch, const char *chain, const struct spec *spec,
                          bool entering)
{
    uint16_t arp = htons(ETHERTYPE_ARP);

    if (spec->kind == PIN_INTERFACE) {
        rule_begin(batch, chain, NULL);
        match_meta(batch, NFT_META_PROTOCOL, true, &arp, sizeof(arp));
        rule_accept(batch);
    }
    if (entering)
        accept_icmp(batch, chain, AF_INET, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED);
    if (!spec_has_ipv6(spec))
        return;
    accept_icmp(batch, chain, AF_INET6, ND_NEIGHBOR_SOLICIT, -1);
    accept_icmp(batch, chain, AF_INET6, ND_NEIGHBOR_ADVERT, -1);
    if (entering)
        accept_icmp(batch, chain, AF_INET6, ICMP6_PACKET_TOO_BIG, -1);
}

static void drop_chatter(struct nft_batch *batch, const char *chain)
{
    static const struct tower_network link_multicast = {{{0xff, 0x02}}, {{0xff, 0xff}}};
    static const char comment[] = "every kernel says this on a new link";

    rule_begin(batch, chain, comment);
    match_protocol(batch, IPPROTO_IGMP);
    rule_drop(batch);

    rule_begin(batch, chain, comment);
    match_family(batch, AF_INET6);
    match_network(batch, END_DESTINATION, &link_multicast);
    match_protocol(batch, IPPROTO_ICMPV6);
    rule_drop(batch);
}

static void add_link_rules(struct nft_batch *batch, const struct spec *spec, bool entering)
{
    const char *chain = entering ? "entering" : "leaving";

    for (size_t i = 0; entering && i < spec->flow_count; i++)
        if (spec->flows[i].is_gateway)
            silence_impostor(batch, chain, &spec->flows[i]);
    if (!entering || spec->kind == PIN_BRIDGE)
        accept_requests(batch, chain, spec);
    if (entering || spec->kind == PIN_BRIDGE)
        accept_replies(batch, chain, spec);
    accept_upkeep(batch, chain, spec, entering);
    drop_chatter(batch, chain);
    refuse_the_rest(batch, chain, false);
}

/* By name, so that the rules can stand before the bridge does. With br_netfilter these two hooks
 * see what passes between its ports too. */
static void jump_if_on_bridge(struct nft_batch *batch, const struct spec *spec)
{
    char name[IF_NAMESIZE] = {0};

    memcpy(name, spec->target, strnlen(spec->target, sizeof(name) - 1));
    rule_begin(batch, "prerouting", NULL);
    match_meta(batch, NFT_META_IIFNAME, true, name, sizeof(name));
    rule_jump(batch, "leaving");

    rule_begin(batch, "postrouting", NULL);
    match_meta(batch, NFT_META_OIFNAME, true, name, sizeof(name));
    rule_jump(batch, "entering");
}

static void add_interface_rules(struct nft_batch *batch, const struct spec *spec)
{
    add_link_rules(batch, spec, false);
    add_link_rules(batch, spec, true);
}

static void add_bridge_rules(struct nft_batch *batch, const struct spec *spec)
{
    add_interface_rules(batch, spec);
    jump_if_on_bridge(batch, spec);
}

static const struct {
    void (*add_rules)(struct nft_batch *batch, const struct spec *spec);
    bool is_jumped_to; /* "leaving" and "entering" are not base chains themselves. */
    struct {
        const char *name;
        struct base_chain base;
    } hooked[2];
} kinds[] = {
    [PIN_CGROUP] = {add_cgroup_rules, true}, /* The junction has its base chains. */
    [PIN_SANDBOX] = {add_sandbox_rules,
                     false,
                     {{"output", {NF_INET_LOCAL_OUT, PRIORITY_RAW, true}},
                      {"input", {NF_INET_LOCAL_IN, PRIORITY_RAW, true}}}},
    [PIN_INTERFACE] = {add_interface_rules,
                       false,
                       {{"leaving", {NF_NETDEV_INGRESS, 0, true}},
                        {"entering", {NF_NETDEV_EGRESS, 0, true}}}},
    /* Between destination and source NAT, where both ends have their real addresses. */
    [PIN_BRIDGE] = {add_bridge_rules,
                    true,
                    {{"prerouting", {NF_INET_PRE_ROUTING}},
                     {"postrouting", {NF_INET_POST_ROUTING}}}},
};

void ruleset_add_rules(struct nft_batch *batch, const struct pin *pin)
{
    add_record_chain(batch, pin);
    kinds[pin->spec.kind].add_rules(batch, &pin->spec);
}

void ruleset_add_chains(struct nft_batch *batch, const struct pin *pin, uint64_t drops)
{
    enum pin_kind kind = pin->spec.kind;

    batch_add_counter(batch, COUNTER_DROPS, drops);
    batch_add_counter(batch, COUNTER_PROBES, 0);
    for (size_t i = 0; i < ARRAY_LEN(kinds[kind].hooked) && kinds[kind].hooked[i].name; i++) {
        struct base_chain base = kinds[kind].hooked[i].base;

        base.device = kind == PIN_INTERFACE ? pin->spec.target : NULL;
        batch_add_chain(batch, kinds[kind].hooked[i].name, &base);
    }
    if (kinds[kind].is_jumped_to) {
        batch_add_chain(batch, "leaving", NULL);
        batch_add_chain(batch, "entering", NULL);
    }
    batch_add_chain(batch, "record", NULL);
}
