/* Capture on a cgroup, where connect() can be turned and the process is known. */
#pragma once

#include "bpf/capture.h"
#include "bpf/policy.h"

struct arrival_key {
    struct tower_id pin;
    struct tower_ip source;
    __u64 port;
};

/* A sandbox's notes, from the SYN until the gateway has accepted. By then the socket that dialled
 * may be gone. The gateway resets a connection whose note was pushed out. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 32768);
    __type(key, struct arrival_key);
    __type(value, struct capture_note);
} tower_arrivals SEC(".maps");

/* Gives a reference, or NULL. */
HELPER struct bpf_sock *find_listener(struct bpf_sock_addr *ctx, const struct tower_ip *address,
                                      __u16 port)
{
    struct bpf_sock_tuple tuple = {};

    if (ip_is_v4(address)) {
        tuple.ipv4.daddr = ((const __be32 *)address)[3];
        tuple.ipv4.dport = bpf_htons(port);
        return bpf_sk_lookup_tcp(ctx, &tuple, sizeof(tuple.ipv4), BPF_F_CURRENT_NETNS, 0);
    }
    IP_SET_V6(tuple.ipv6.daddr, address);
    tuple.ipv6.dport = bpf_htons(port);
    return bpf_sk_lookup_tcp(ctx, &tuple, sizeof(tuple.ipv6), BPF_F_CURRENT_NETNS, 0);
}

HELPER bool is_served(struct bpf_sock_addr *ctx, const struct tower_ip *address, __u16 port)
{
    struct bpf_sock *listener = find_listener(ctx, address, port);

    if (!listener)
        return false;
    bpf_sk_release(listener);
    return true;
}

/* A client tries both addresses of `localhost`, and a server may listen on only one. A socket that
 * is bound to a device, as those of `--publish` are, means the sandbox in any case. */
HELPER bool means_the_sandbox(struct bpf_sock_addr *ctx, const struct tower_ip *address, __u16 port)
{
    struct tower_ip other = {};

    if (ip_is_v4(address))
        other.bytes[15] = 1;
    else
        ip_set_v4(&other, bpf_htonl(INADDR_LOOPBACK));
    return ctx->sk->bound_dev_if || is_served(ctx, address, port) || is_served(ctx, &other, port);
}

/* Leaves a note on the socket, and changes `address` to the gateway's. UDP is never let through.
 * But the C library sorts addresses by connecting to each, so only a datagram counts as a drop. */
HELPER bool capture_connect(struct bpf_sock_addr *ctx, const struct tower_capture *capture,
                            struct tower_ip *address, bool is_loopback)
{
    __u16 port = bpf_ntohs(ctx->user_port);
    const struct tower_range *range = NULL;
    struct capture_note *note;

    if (!is_stand_in(address)) {
        if (ctx->protocol == IPPROTO_TCP)
            range = find_range(capture, address, port, is_loopback);
        if (!range || (is_loopback && means_the_sandbox(ctx, address, port)))
            return false;
    }
    note = bpf_sk_storage_get(&tower_notes, ctx->sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    if (!note)
        return false;
    note_start(note, address, port);
    note->pid = bpf_get_current_pid_tgid() >> 32;
    bpf_get_current_comm(note->comm, sizeof(note->comm));
    note->names_localhost = range && range->kind == TOWER_RANGE_LOCALHOST;

    if (capture->is_sandbox && !ip_is_v4(address))
        *address = (struct tower_ip){.bytes[15] = 1};
    else
        *address = capture->gateway;
    ctx->user_port = bpf_htons(capture->port);
    return true;
}

/* The note of a socket whose peer is still the one that capture gave it. */
HELPER const struct capture_note *note_of(const struct tower_id *pin, struct bpf_sock *sk)
{
    const struct capture_note *note = bpf_sk_storage_get(&tower_notes, sk, NULL, 0);
    const struct tower_capture *capture = note ? bpf_map_lookup_elem(&tower_captures, pin) : NULL;

    return capture && bpf_ntohs(sk->dst_port) == capture->port ? note : NULL;
}

HELPER void announce_arrival(const struct tower_id *pin, struct __sk_buff *skb,
                             const struct capture_note *note)
{
    struct packet packet = {};

    if (packet_parse(skb, 0, &packet) && packet.destination_port == CAPTURE_PORT)
        bpf_map_update_elem(&tower_arrivals,
                            &(struct arrival_key){*pin, packet.source, packet.source_port}, note,
                            BPF_ANY);
}

/* Answers CAPTURE_SOCKET_OPTION, once, on a socket that the gateway has accepted. */
HELPER bool hand_over_note(const struct tower_id *pin, struct bpf_sockopt *option)
{
    struct capture_note *room = option->optval, *note;
    struct bpf_sock *sk = option->sk;
    struct arrival_key key = {*pin};

    if (!sk || sk->mark != TOWER_GATEWAY_MARK || (void *)(room + 1) > option->optval_end)
        return false;
    key.port = bpf_ntohs(sk->dst_port);
    ip_set_v4(&key.source, sk->dst_ip4);
    if (sk->family == AF_INET6)
        IP_SET_V6(&key.source, sk->dst_ip6);
    note = bpf_map_lookup_elem(&tower_arrivals, &key);
    if (!note)
        return false;
    *room = *note;
    bpf_map_delete_elem(&tower_arrivals, &key);
    return true;
}
