/* Capture on the host's end of a container's veth.
 *
 * Under runc, connect() has been turned already, and the socket's note only has to be passed on.
 * gVisor has its own TCP stack, so here its packets are translated to the gateway and back. Each
 * connection gets a new source port, since two with the same one may go to different places. */
#pragma once

#include <linux/tcp.h>

#include "bpf/capture.h"

/* Below those that Linux and gVisor choose for a connection that is meant for the gateway. */
#define FIRST_LENT_PORT 1024
#define LENT_PORTS 14976
#define PORT_TRIES 64

#define TCP_AT (ETH_HLEN + sizeof(struct iphdr))
#define IP_FIELD(name) (ETH_HLEN + offsetof(struct iphdr, name))
#define TCP_FIELD(name) (TCP_AT + offsetof(struct tcphdr, name))

/* A connection as the container knows it, or with only `own_port` as the gateway does. */
struct translation_key {
    __u32 ifindex;
    __be32 peer;
    __u16 own_port, peer_port;
};

struct translation {
    struct translation_key other; /* The same connection, from the other side. */
    __u32 has_ended;              /* This side has sent its FIN. */
};

/* An entry goes when its connection ends. The gateway's keepalives keep a quiet one in use. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 65536);
    __type(key, struct translation_key);
    __type(value, struct translation);
} tower_lent SEC(".maps");

HELPER __be32 ip_v4(const struct tower_ip *ip)
{
    return ((const __be32 *)ip)[3];
}

HELPER void change_address(struct __sk_buff *skb, __u32 offset, struct tower_ip *field, __be32 to)
{
    bpf_l4_csum_replace(skb, TCP_FIELD(check), ip_v4(field), to, BPF_F_PSEUDO_HDR | sizeof(to));
    bpf_l3_csum_replace(skb, IP_FIELD(check), ip_v4(field), to, sizeof(to));
    bpf_skb_store_bytes(skb, offset, &to, sizeof(to), 0);
}

HELPER void change_port(struct __sk_buff *skb, __u32 offset, __u16 from, __u16 to)
{
    __be16 port = bpf_htons(to);

    bpf_l4_csum_replace(skb, TCP_FIELD(check), bpf_htons(from), port, sizeof(port));
    bpf_skb_store_bytes(skb, offset, &port, sizeof(port), 0);
}

HELPER bool is_plain_tcp4(const struct packet *packet)
{
    return packet->plain && packet->protocol == IPPROTO_TCP && ip_is_v4(&packet->source);
}

HELPER bool is_first_syn(const struct packet *packet)
{
    return (packet->tcp_flags & (TCP_SYN | TCP_ACK)) == TCP_SYN;
}

/* A reset ends it, and so does the ACK that follows both FINs. */
HELPER void follow_ending(const struct translation_key *key, struct translation *entry, __u8 flags)
{
    struct translation_key other_key = entry->other;
    const struct translation *other = bpf_map_lookup_elem(&tower_lent, &other_key);

    if (flags & TCP_FIN) {
        entry->has_ended = true;
    } else if (flags & TCP_RST || (entry->has_ended && other && other->has_ended)) {
        bpf_map_delete_elem(&tower_lent, &other_key);
        bpf_map_delete_elem(&tower_lent, key);
    }
}

/* In turn, so that the gateway has long forgotten a port's last connection. */
HELPER struct translation *lend_port(struct tower_capture *capture,
                                     const struct translation_key *key)
{
    struct translation back = {*key}, out = {{key->ifindex}};

    for (int i = 0; i < PORT_TRIES; i++) {
        out.other.own_port = FIRST_LENT_PORT + capture->turn++ % LENT_PORTS;
        if (bpf_map_update_elem(&tower_lent, &out.other, &back, BPF_NOEXIST) == 0) {
            bpf_map_update_elem(&tower_lent, key, &out, BPF_ANY);
            return bpf_map_lookup_elem(&tower_lent, key);
        }
    }
    return NULL;
}

/* Turns a packet that leaves, if it is captured, and then reads `packet` afresh. For a SYN it fills
 * in `note`, which starts zeroed. */
HELPER void capture_leaving(struct __sk_buff *skb, struct tower_capture *capture,
                            struct packet *packet, struct capture_note *note)
{
    struct translation_key key = {skb->ifindex, ip_v4(&packet->destination), packet->source_port,
                                  packet->destination_port};
    struct bpf_sock *sk = skb->sk;

    if (key.peer == ip_v4(&capture->gateway) && key.peer_port == capture->port) {
        sk = sk && is_first_syn(packet) ? bpf_sk_fullsock(sk) : NULL;

        const struct capture_note *left = sk ? bpf_sk_storage_get(&tower_notes, sk, NULL, 0) : NULL;

        if (left)
            *note = *left;
        return;
    }

    struct translation *entry = bpf_map_lookup_elem(&tower_lent, &key);

    if (!entry && is_first_syn(packet) &&
        (is_stand_in(&packet->destination) ||
         find_range(capture, &packet->destination, key.peer_port, false)))
        entry = lend_port(capture, &key);
    if (!entry)
        return;
    if (is_first_syn(packet))
        note_start(note, &packet->destination, key.peer_port);
    change_address(skb, IP_FIELD(daddr), &packet->destination, ip_v4(&capture->gateway));
    change_port(skb, TCP_FIELD(dest), key.peer_port, capture->port);
    change_port(skb, TCP_FIELD(source), key.own_port, entry->other.own_port);
    follow_ending(&key, entry, packet->tcp_flags);
    packet_parse(skb, ETH_HLEN, packet);
}

/* For a reply that the wall has let in. */
HELPER void capture_entering(struct __sk_buff *skb, const struct tower_capture *capture,
                             struct packet *packet)
{
    struct translation_key key = {skb->ifindex, .own_port = packet->destination_port};
    struct translation *entry = bpf_map_lookup_elem(&tower_lent, &key);

    if (!entry || packet->source_port != capture->port ||
        !ip_equal(&packet->source, &capture->gateway))
        return;
    change_address(skb, IP_FIELD(saddr), &packet->source, entry->other.peer);
    change_port(skb, TCP_FIELD(source), capture->port, entry->other.peer_port);
    change_port(skb, TCP_FIELD(dest), key.own_port, entry->other.own_port);
    follow_ending(&key, entry, packet->tcp_flags);
}

/* Puts the note behind the IP header of a SYN that the wall has let out. */
HELPER bool attach_note(struct __sk_buff *skb, const struct capture_note *note)
{
    struct {
        struct iphdr ip;
        struct capture_note note;
    } header = {.note = *note};

    if (bpf_skb_load_bytes(skb, ETH_HLEN, &header.ip, sizeof(header.ip)) < 0 ||
        bpf_skb_adjust_room(skb, sizeof(*note), BPF_ADJ_ROOM_NET, 0) < 0)
        return false;
    header.ip.ihl = sizeof(header) / 4;
    header.ip.tot_len = bpf_htons(bpf_ntohs(header.ip.tot_len) + sizeof(*note));
    header.ip.check = 0;

    __u32 sum = bpf_csum_diff(NULL, 0, (__be32 *)&header, sizeof(header), 0);

    sum = (sum & 0xffff) + (sum >> 16); /* RFC 1071 */
    header.ip.check = ~(sum + (sum >> 16));
    return bpf_skb_store_bytes(skb, ETH_HLEN, &header, sizeof(header), BPF_F_RECOMPUTE_CSUM) == 0;
}
