/* The BPF wall of an interface: tc filters on the host's end of a veth, or on a bridge. It keeps no
 * state. A reply is whatever mirrors a flow and does not open a connection. */

#include <linux/pkt_cls.h>

#include "bpf/capture_link.h"

/* Not TC_ACT_OK, which would skip the filters of other programs. */
#define PASS TC_ACT_UNSPEC

#define ICMP_UNREACHABLE 3
#define ICMP_FRAGMENTATION_NEEDED 4
#define ICMPV6_TOO_BIG 2
#define ICMPV6_NEIGHBOUR_SOLICITATION 135
#define ICMPV6_NEIGHBOUR_ADVERTISEMENT 136

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, TOWER_MAX_PINS);
    __type(key, __u32);
    __type(value, struct tower_interface_policy);
} tower_ifaces SEC(".maps");

HELPER bool is_request(const struct tower_flow *flow, const struct packet *packet)
{
    return (!flow->port || flow->port == packet->destination_port) &&
           !(outside(&flow->from, &packet->source) | outside(&flow->to, &packet->destination));
}

HELPER bool is_reply(const struct tower_flow *flow, const struct packet *packet, __u32 mark)
{
    if ((flow->port && flow->port != packet->source_port) ||
        (outside(&flow->to, &packet->source) | outside(&flow->from, &packet->destination)))
        return false;
    if (!(packet->tcp_flags & TCP_SYN))
        return true;
    return (packet->tcp_flags & TCP_ACK) && (!flow->is_gateway || mark == TOWER_GATEWAY_MARK);
}

/* Global, so that it is verified once and not for every turn of the loop that calls it. */
__noinline int flow_admits(const struct tower_flow *flow, const struct packet *packet, __u32 mark,
                           bool requests, bool replies)
{
    if (!flow || !packet || flow->protocol != packet->protocol)
        return false;
    return (requests && is_request(flow, packet)) || (replies && is_reply(flow, packet, mark));
}

/* Without these, allowed flows would not work. */
HELPER bool is_upkeep(const struct tower_interface_policy *policy, const struct packet *packet,
                      bool inbound)
{
    if (packet->protocol == IPPROTO_ICMP)
        return inbound && packet->icmp_type == ICMP_UNREACHABLE &&
               packet->icmp_code == ICMP_FRAGMENTATION_NEEDED;
    if (packet->protocol != IPPROTO_ICMPV6 || !policy->has_ipv6)
        return false;
    return packet->icmp_type == ICMPV6_NEIGHBOUR_SOLICITATION ||
           packet->icmp_type == ICMPV6_NEIGHBOUR_ADVERTISEMENT ||
           (inbound && packet->icmp_type == ICMPV6_TOO_BIG);
}

/* What every kernel says on a new link. It is dropped, but it is not the workload's doing. */
HELPER bool is_chatter(const struct packet *packet)
{
    return packet->protocol == IPPROTO_IGMP ||
           (packet->destination.bytes[0] == 0xff && packet->destination.bytes[1] == 0x02 &&
            (packet->protocol == IPPROTO_ICMPV6 || packet->protocol == IPPROTO_HOPOPTS));
}

HELPER bool packet_allowed(const struct tower_interface_policy *policy, const struct packet *packet,
                           __u32 mark, bool inbound)
{
    bool requests = policy->is_bridge || !inbound, replies = policy->is_bridge || inbound;

    if (!packet->plain)
        return false;
    for (__u32 i = 0; i < TOWER_MAX_FLOWS && i < policy->flow_count; i++)
        if (flow_admits(&policy->flows[i], packet, mark, requests, replies))
            return true;
    return is_upkeep(policy, packet, inbound);
}

HELPER int judge_frame(struct __sk_buff *skb, bool inbound)
{
    __u32 ifindex = skb->ifindex;
    const struct tower_interface_policy *policy = bpf_map_lookup_elem(&tower_ifaces, &ifindex);
    struct tower_drop drop = {
        .kind = TOWER_DROP_FRAME, .protocol = bpf_ntohs(skb->protocol), .inbound = inbound};
    struct packet packet = {};

    if (!policy)
        return TC_ACT_SHOT;
    if (skb->protocol == bpf_htons(ETH_P_ARP))
        return PASS;

    /* A workload cannot forge this: marks are wiped between network namespaces. */
    if (skb->mark == TOWER_PROBE_MARK) {
        struct tower_probe *probe = only_value(&tower_probe);

        return probe && probe_meet(probe, &policy->pin) ? PASS : TC_ACT_SHOT;
    }

    if (packet_parse(skb, ETH_HLEN, &packet)) {
        struct tower_capture *capture =
            is_plain_tcp4(&packet) ? bpf_map_lookup_elem(&tower_captures, &policy->pin) : NULL;
        struct capture_note note = {};

        if (capture && !inbound)
            capture_leaving(skb, capture, &packet, &note);
        if (packet_allowed(policy, &packet, skb->mark, inbound)) {
            if (capture && inbound)
                capture_entering(skb, capture, &packet);
            return !note.option || attach_note(skb, &note) ? PASS : TC_ACT_SHOT;
        }
        if (is_chatter(&packet))
            return TC_ACT_SHOT;
        packet_describe(&packet, inbound && !policy->is_bridge, &drop);
        if (policy->is_bridge)
            drop.source = packet.source;
    }
    record(&policy->pin, &drop);
    return TC_ACT_SHOT;
}

/* What the host receives on the interface is leaving the workload. */
SEC("tc")
int tower_leaving(struct __sk_buff *skb)
{
    return judge_frame(skb, false);
}

SEC("tc")
int tower_entering(struct __sk_buff *skb)
{
    return judge_frame(skb, true);
}

/* Never attached. The agent runs it on a probe, which then arrives as if from the workload. */
SEC("tc")
int tower_inject(struct __sk_buff *skb)
{
    return (int)bpf_clone_redirect(skb, skb->cb[0], BPF_F_INGRESS);
}
