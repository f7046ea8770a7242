/* The BPF wall of a cgroup, in three lines of defence:
 *
 *   sock_create       only TCP and UDP sockets exist, since other protocols skip the next line
 *   connect, sendmsg  refuse at once with EPERM, and know the process
 *   egress, ingress   judge every packet: sockets older than the pin, and inbound traffic */

#include "bpf/capture_socket.h"

#define DOCKER_RESOLVER 0x7f00000b

/* The network namespace of a socket, which packet hooks cannot ask for before Linux 6.15. */
struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
    __type(key, int);
    __type(value, __u64);
} tower_sockets SEC(".maps");

HELPER bool owns_loopback(const struct tower_cgroup_policy *policy, __u64 netns_cookie)
{
    if (netns_cookie == policy->netns_cookie)
        return policy->loopback == TOWER_LOOPBACK_ONLY_NETNS;
    return policy->loopback == TOWER_LOOPBACK_EXCEPT_NETNS;
}

/* Dialling the unspecified address reaches loopback too. Docker's resolver sits on a container's
 * loopback, but belongs to the host and forwards queries. */
HELPER bool is_loopback(const struct tower_ip *ip)
{
    const __be32 *words = (const __be32 *)ip;
    __u32 last = bpf_ntohl(words[3]);

    if (ip_is_v4(ip))
        return last == 0 || (last >> 24 == IN_LOOPBACKNET && last != DOCKER_RESOLVER);
    return (words[0] | words[1] | words[2]) == 0 && last <= 1;
}

enum peer { PEER_UNKNOWN, PEER_ALLOWED, PEER_GATEWAY };

HELPER enum peer find_peer(const struct tower_cgroup_policy *policy, const struct tower_ip *address,
                           __u16 port)
{
    for (__u32 i = 0; i < TOWER_MAX_FLOWS && i < policy->peer_count; i++) {
        const struct tower_peer *peer = &policy->peers[i];

        if (peer->port == port && ip_equal(&peer->address, address))
            return peer->is_gateway ? PEER_GATEWAY : PEER_ALLOWED;
    }
    return PEER_UNKNOWN;
}

SEC("cgroup/sock_create")
int tower_socket(struct bpf_sock *sk)
{
    const struct tower_cgroup_policy *policy = cgroup_policy();
    __u32 type = sk->type, protocol = sk->protocol;

    if ((type == SOCK_STREAM && protocol == IPPROTO_TCP) ||
        (type == SOCK_DGRAM && protocol == IPPROTO_UDP)) {
        if (policy->loopback != TOWER_LOOPBACK_NONE) {
            __u64 cookie = bpf_get_netns_cookie(sk);

            bpf_sk_storage_get(&tower_sockets, sk, &cookie, BPF_SK_STORAGE_GET_F_CREATE);
        }
        return ALLOW;
    }

    struct tower_drop drop = {.kind = type == SOCK_RAW ? TOWER_DROP_RAW : TOWER_DROP_SOCKET,
                              .protocol = protocol};

    /* Go tries MPTCP for every listener and falls back to TCP: that is no attempt to leave. */
    if (protocol != IPPROTO_MPTCP)
        record_with_process(&policy->pin, &drop);
    return REFUSE;
}

HELPER bool impostor_listens(struct bpf_sock_addr *ctx, const struct tower_ip *address, __u16 port)
{
    struct bpf_sock *listener = find_listener(ctx, address, port);
    bool impostor;

    if (!listener)
        return false;
    impostor = listener->mark != TOWER_GATEWAY_MARK;
    bpf_sk_release(listener);
    return impostor;
}

/* A container asks the gateway over its link. A sandbox has its resolver on its own loopback. */
HELPER bool is_resolver(const struct tower_cgroup_policy *policy, const struct tower_ip *address,
                        __u16 port)
{
    const struct tower_capture *capture =
        port == RESOLVER_PORT ? bpf_map_lookup_elem(&tower_captures, &policy->pin) : NULL;

    return capture && !capture->is_sandbox && ip_equal(address, &capture->gateway);
}

HELPER int judge_address(struct bpf_sock_addr *ctx, const struct tower_ip *address)
{
    const struct tower_cgroup_policy *policy = cgroup_policy();
    __u16 port = bpf_ntohs(ctx->user_port), protocol = ctx->protocol;
    enum peer peer = protocol == IPPROTO_TCP ? find_peer(policy, address, port) : PEER_UNKNOWN;
    struct tower_probe *probe;

    if (peer == PEER_ALLOWED || (peer == PEER_GATEWAY && !impostor_listens(ctx, address, port)))
        return ALLOW;
    if (is_loopback(address) && owns_loopback(policy, bpf_get_netns_cookie(ctx)))
        return ALLOW;
    if (protocol == IPPROTO_UDP && is_resolver(policy, address, port))
        return ALLOW;

    probe = only_value(&tower_probe);
    if (probe && probe->socket_cookie == bpf_get_socket_cookie(ctx))
        return probe_meet(probe, &policy->pin) ? ALLOW : REFUSE;

    struct tower_drop drop = {
        .kind = TOWER_DROP_IP, .protocol = protocol, .port = port, .address = *address};

    record_with_process(&policy->pin, &drop);
    return REFUSE;
}

HELPER bool is_captured(struct bpf_sock_addr *ctx, struct tower_ip *address)
{
    const struct tower_capture *capture =
        bpf_map_lookup_elem(&tower_captures, &cgroup_policy()->pin);

    return capture && capture_connect(ctx, capture, address, is_loopback(address));
}

/* What is captured goes to the gateway, and egress judges its packets. */
SEC("cgroup/connect4")
int tower_connect4(struct bpf_sock_addr *ctx)
{
    struct tower_ip address;

    ip_set_v4(&address, ctx->user_ip4);
    if (!is_captured(ctx, &address))
        return judge_address(ctx, &address);
    ctx->user_ip4 = ((const __be32 *)&address)[3];
    return ALLOW;
}

SEC("cgroup/connect6")
int tower_connect6(struct bpf_sock_addr *ctx)
{
    struct tower_ip address;

    IP_SET_V6(&address, ctx->user_ip6);
    if (!is_captured(ctx, &address))
        return judge_address(ctx, &address);
    IP_SET_V6(ctx->user_ip6, &address);
    return ALLOW;
}

SEC("cgroup/sendmsg4")
int tower_sendmsg4(struct bpf_sock_addr *ctx)
{
    struct tower_ip address;

    ip_set_v4(&address, ctx->user_ip4);
    return judge_address(ctx, &address);
}

SEC("cgroup/sendmsg6")
int tower_sendmsg6(struct bpf_sock_addr *ctx)
{
    struct tower_ip address;

    IP_SET_V6(&address, ctx->user_ip6);
    return judge_address(ctx, &address);
}

/* A program is shown the peer that it dialled. */
SEC("cgroup/getpeername4")
int tower_peer4(struct bpf_sock_addr *ctx)
{
    const struct capture_note *note = note_of(&cgroup_policy()->pin, ctx->sk);

    if (note) {
        ctx->user_ip4 = note->address[3];
        ctx->user_port = bpf_htons(note->port);
    }
    return ALLOW;
}

SEC("cgroup/getpeername6")
int tower_peer6(struct bpf_sock_addr *ctx)
{
    const struct capture_note *note = note_of(&cgroup_policy()->pin, ctx->sk);

    if (note) {
        IP_SET_V6(ctx->user_ip6, note->address);
        ctx->user_port = bpf_htons(note->port);
    }
    return ALLOW;
}

/* A source route or a routing header would send the packet elsewhere than its socket says. */
HELPER bool is_plain_tcp(struct __sk_buff *skb)
{
    const __u8 *data = (const __u8 *)(long)skb->data;

    if (data + sizeof(struct iphdr) > (const __u8 *)(long)skb->data_end)
        return false;
    if (skb->protocol == bpf_htons(ETH_P_IP))
        return data[0] == 0x45 && ((const struct iphdr *)data)->protocol == IPPROTO_TCP;
    return ((const struct ipv6hdr *)data)->nexthdr == IPPROTO_TCP;
}

/* The socket names the peer as it was dialled. By now NAT may have rewritten the packet. */
HELPER enum peer socket_peer(const struct tower_cgroup_policy *policy, struct __sk_buff *skb,
                             const struct bpf_sock *sk)
{
    struct tower_ip address;

    if (sk->type != SOCK_STREAM || !is_plain_tcp(skb))
        return PEER_UNKNOWN;
    if (skb->protocol == bpf_htons(ETH_P_IP)) {
        __be32 ip4 = sk->dst_ip4;

        /* Else clang 19 makes one load of both branches, at an offset that the verifier refuses. */
        barrier_var(ip4);
        ip_set_v4(&address, ip4);
    } else {
        IP_SET_V6(&address, sk->dst_ip6);
    }
    return find_peer(policy, &address, bpf_ntohs(sk->dst_port));
}

/* The listener may have changed hands since connect(). On loopback its answer keeps its mark. */
HELPER bool impostor_answers(struct __sk_buff *skb, const struct bpf_sock *sk)
{
    if (sk->state != BPF_TCP_SYN_SENT || skb->ingress_ifindex != LOOPBACK_IFINDEX ||
        skb->mark == TOWER_GATEWAY_MARK)
        return false;

    struct packet packet = {};

    return !packet_parse(skb, 0, &packet) || (packet.tcp_flags & TCP_SYN);
}

/* The hooks on system calls miss this for a socket that is bound to the resolver's address and
 * dials the unspecified one. */
HELPER bool goes_to_resolver(struct __sk_buff *skb)
{
    __be32 destination = 0;

    if (skb->protocol != bpf_htons(ETH_P_IP))
        return false;
    bpf_skb_load_bytes(skb, offsetof(struct iphdr, daddr), &destination, sizeof(destination));
    return destination == bpf_htonl(DOCKER_RESOLVER);
}

HELPER bool is_lookup(const struct tower_cgroup_policy *policy, struct __sk_buff *skb, bool inbound)
{
    struct packet packet = {};

    if (!packet_parse(skb, 0, &packet) || !packet.plain || packet.protocol != IPPROTO_UDP)
        return false;
    return inbound ? is_resolver(policy, &packet.source, packet.source_port)
                   : is_resolver(policy, &packet.destination, packet.destination_port);
}

HELPER bool packet_allowed(const struct tower_cgroup_policy *policy, struct __sk_buff *skb,
                           struct bpf_sock *sk, bool inbound)
{
    enum peer peer;

    if (policy->loopback != TOWER_LOOPBACK_NONE &&
        (inbound ? skb->ingress_ifindex : skb->ifindex) == LOOPBACK_IFINDEX) {
        const __u64 *cookie = bpf_sk_storage_get(&tower_sockets, sk, NULL, 0);

        if (cookie && owns_loopback(policy, *cookie) && (inbound || !goes_to_resolver(skb)))
            return true;
    }
    peer = socket_peer(policy, skb, sk);
    if (peer == PEER_GATEWAY && inbound)
        return !impostor_answers(skb, sk);
    return peer != PEER_UNKNOWN || is_lookup(policy, skb, inbound);
}

HELPER int refuse_captured_datagram(const struct tower_id *pin, struct __sk_buff *skb,
                                    const struct capture_note *note)
{
    struct tower_drop drop = {
        .kind = TOWER_DROP_IP, .protocol = IPPROTO_UDP, .port = note->port, .pid = note->pid};

    drop.uid = bpf_get_socket_uid(skb);
    __builtin_memcpy(&drop.address, note->address, sizeof(drop.address));
    __builtin_memcpy(drop.comm, note->comm, sizeof(drop.comm));
    record(pin, &drop);
    return REFUSE;
}

HELPER int judge_packet(struct __sk_buff *skb, bool inbound)
{
    const struct tower_cgroup_policy *policy = cgroup_policy();
    struct bpf_sock *sk = skb->sk;
    const struct capture_note *note = NULL;

    if (sk)
        sk = bpf_sk_fullsock(sk);
    if (sk && !inbound && (sk->type == SOCK_DGRAM || sk->state == BPF_TCP_SYN_SENT))
        note = note_of(&policy->pin, sk);
    if (sk && note && sk->type == SOCK_DGRAM)
        return refuse_captured_datagram(&policy->pin, skb, note);
    if (note)
        announce_arrival(&policy->pin, skb, note);
    if (sk && packet_allowed(policy, skb, sk, inbound))
        return ALLOW;

    const struct tower_probe *probe = only_value(&tower_probe);
    struct tower_drop drop = {};
    struct packet packet = {};

    if (probe && probe->socket_cookie && probe->socket_cookie == bpf_get_socket_cookie(skb))
        return REFUSE;
    packet_parse(skb, 0, &packet);
    packet_describe(&packet, inbound, &drop);
    record(&policy->pin, &drop);
    return REFUSE;
}

SEC("cgroup_skb/egress")
int tower_egress(struct __sk_buff *skb)
{
    return judge_packet(skb, false);
}

SEC("cgroup_skb/ingress")
int tower_ingress(struct __sk_buff *skb)
{
    return judge_packet(skb, true);
}

/* Gives the gateway a note, and tells Tower's services that a caller is confined; see
 * caller_is_confined(). A length of 0 leaves the kernel's answer to any other option as it is. */
SEC("cgroup/getsockopt")
int tower_confined(struct bpf_sockopt *option)
{
    if (option->optname == CAPTURE_SOCKET_OPTION && hand_over_note(&cgroup_policy()->pin, option)) {
        option->retval = 0;
        return ALLOW;
    }
    if (option->optname == TOWER_CONFINED_OPTION)
        option->retval = 0;
    option->optlen = 0;
    return ALLOW;
}
