/* The addresses and ports of a packet. */
#pragma once

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include "bpf/record.h"

#define TCP_FIN 0x01
#define TCP_SYN 0x02
#define TCP_RST 0x04
#define TCP_ACK 0x10
#define TCP_FLAGS_OFFSET 13
#define IP_FRAGMENT_OFFSET 0x1fff

struct packet {
    struct tower_ip source, destination;
    __u16 source_port, destination_port;
    __u8 protocol;
    __u8 tcp_flags;
    __u8 icmp_type, icmp_code;
    bool plain; /* No IP options, which could route it onwards, and a whole transport header. */
};

HELPER void ip_set_v4(struct tower_ip *ip, __be32 address)
{
    __be32 *words = (__be32 *)ip;

    words[0] = words[1] = 0;
    words[2] = bpf_htonl(0xffff);
    words[3] = address;
}

/* A macro, since the verifier wants each word of a context moved by itself. */
#define IP_SET_V6(ip, source)                                                                      \
    do {                                                                                           \
        ((volatile __be32 *)(ip))[0] = ((const volatile __be32 *)(source))[0];                     \
        ((volatile __be32 *)(ip))[1] = ((const volatile __be32 *)(source))[1];                     \
        ((volatile __be32 *)(ip))[2] = ((const volatile __be32 *)(source))[2];                     \
        ((volatile __be32 *)(ip))[3] = ((const volatile __be32 *)(source))[3];                     \
    } while (0)

HELPER bool ip_is_v4(const struct tower_ip *ip)
{
    return ((const __u64 *)ip)[0] == 0 && ((const __be32 *)ip)[2] == bpf_htonl(0xffff);
}

HELPER bool ip_equal(const struct tower_ip *a, const struct tower_ip *b)
{
    const __u64 *x = (const __u64 *)a, *y = (const __u64 *)b;

    return ((x[0] ^ y[0]) | (x[1] ^ y[1])) == 0;
}

/* 0 if the address is in the network. Without branches, the verifier has few paths to walk. */
HELPER __u64 outside(const struct tower_network *network, const struct tower_ip *ip)
{
    const __u64 *address = (const __u64 *)&network->address, *mask = (const __u64 *)&network->mask;
    const __u64 *words = (const __u64 *)ip;

    return ((words[0] & mask[0]) ^ address[0]) | ((words[1] & mask[1]) ^ address[1]);
}

HELPER bool packet_parse_transport(struct __sk_buff *skb, __u32 offset, struct packet *packet)
{
    __u8 head[4];

    if (bpf_skb_load_bytes(skb, offset, head, sizeof(head)) < 0)
        return false;
    switch (packet->protocol) {
    case IPPROTO_ICMP:
    case IPPROTO_ICMPV6:
        packet->icmp_type = head[0];
        packet->icmp_code = head[1];
        return true;
    case IPPROTO_TCP:
    case IPPROTO_UDP:
    case IPPROTO_UDPLITE:
    case IPPROTO_SCTP:
        packet->source_port = head[0] << 8 | head[1];
        packet->destination_port = head[2] << 8 | head[3];
        return packet->protocol != IPPROTO_TCP ||
               bpf_skb_load_bytes(skb, offset + TCP_FLAGS_OFFSET, &packet->tcp_flags, 1) == 0;
    default:
        return false;
    }
}

/* `packet` starts zeroed, and `offset` is that of the IP header. False if it is not IP. */
HELPER bool packet_parse(struct __sk_buff *skb, __u32 offset, struct packet *packet)
{
    struct ipv6hdr v6;
    struct iphdr v4;

    if (skb->protocol == bpf_htons(ETH_P_IP) &&
        bpf_skb_load_bytes(skb, offset, &v4, sizeof(v4)) == 0) {
        ip_set_v4(&packet->source, v4.saddr);
        ip_set_v4(&packet->destination, v4.daddr);
        packet->protocol = v4.protocol;
        packet->plain = !(v4.frag_off & bpf_htons(IP_FRAGMENT_OFFSET)) &&
                        packet_parse_transport(skb, offset + v4.ihl * 4, packet) && v4.ihl == 5;
        return true;
    }
    if (skb->protocol == bpf_htons(ETH_P_IPV6) &&
        bpf_skb_load_bytes(skb, offset, &v6, sizeof(v6)) == 0) {
        IP_SET_V6(&packet->source, &v6.saddr);
        IP_SET_V6(&packet->destination, &v6.daddr);
        packet->protocol = v6.nexthdr;
        packet->plain = packet_parse_transport(skb, offset + sizeof(v6), packet) &&
                        !ip_is_v4(&packet->source) && !ip_is_v4(&packet->destination);
        return true;
    }
    return false;
}

HELPER void packet_describe(const struct packet *packet, bool inbound, struct tower_drop *drop)
{
    drop->kind = TOWER_DROP_IP;
    drop->protocol = packet->protocol;
    drop->port = packet->destination_port;
    drop->inbound = inbound;
    drop->address = inbound ? packet->source : packet->destination;
}
