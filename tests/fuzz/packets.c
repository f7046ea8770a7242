/* A dropped packet's row says what the C library's own structs find in it. The first byte picks
 * the kind of frame and its direction. */
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <sys/param.h>

#include "agent/drops/drop.h"
#include "tests/fuzz/property.h"

enum { IS_V6 = 1, INBOUND = 2, ON_BRIDGE = 4, NOT_IP = 8 };

struct ends {
    struct in6_addr source, destination;
    int protocol;
    size_t header_len;
    bool is_later_fragment;
};

static struct in6_addr mapped(struct in_addr address)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address.s_addr}};
}

static struct ends ends_of(struct slice bytes, bool is_v6)
{
    union {
        struct ip v4;
        struct ip6_hdr v6;
    } ip = {.v6 = {{{0}}}};

    memcpy(&ip, bytes.ptr, MIN(bytes.len, sizeof(ip)));
    if (is_v6)
        return (struct ends){ip.v6.ip6_src, ip.v6.ip6_dst, ip.v6.ip6_nxt, sizeof(ip.v6)};
    return (struct ends){mapped(ip.v4.ip_src), mapped(ip.v4.ip_dst), ip.v4.ip_p,
                         MAX((size_t)ip.v4.ip_hl * 4, sizeof(ip.v4)),
                         ntohs(ip.v4.ip_off) & IP_OFFMASK};
}

static unsigned port_of(struct slice bytes, struct ends ends)
{
    const uint8_t *transport = (const uint8_t *)bytes.ptr + ends.header_len;

    if (ends.is_later_fragment || bytes.len < ends.header_len + 4 ||
        (ends.protocol != IPPROTO_TCP && ends.protocol != IPPROTO_UDP &&
         ends.protocol != IPPROTO_UDPLITE && ends.protocol != IPPROTO_SCTP))
        return 0;
    return transport[2] << 8 | transport[3];
}

static bool check(struct slice input)
{
    unsigned kind = input.len ? (uint8_t)input.ptr[0] : 0;
    struct logged_packet packet = {
        .bytes = slice_skip(input, 1),
        .ethertype = kind & NOT_IP  ? ETHERTYPE_ARP
                     : kind & IS_V6 ? ETHERTYPE_IPV6
                                    : ETHERTYPE_IP,
        .inbound = kind & INBOUND,
    };
    struct drop drop = drop_from_packet(&packet, kind & ON_BRIDGE);
    struct ends ends = ends_of(packet.bytes, kind & IS_V6);
    AUTO(json_decref) json_t *row = drop_to_json(&drop);
    bool is_ip = !(kind & NOT_IP) && packet.bytes.len >= ends.header_len;

    REQUIRE(json_text_at(row, "protocol") && json_number_at(row, "count") == 1);
    REQUIRE(drop.what.kind == (is_ip ? TOWER_DROP_IP : TOWER_DROP_FRAME));
    REQUIRE(is_ip == (json_text_at(row, "address") != NULL));
    if (!is_ip)
        return false;
    REQUIRE(drop.what.protocol == ends.protocol);
    REQUIRE(!memcmp(&drop.what.address, packet.inbound ? &ends.source : &ends.destination, 16));
    REQUIRE(!memcmp(&drop.what.source, kind & ON_BRIDGE ? &ends.source : &in6addr_any, 16));
    REQUIRE(json_number_at(row, "port") == port_of(packet.bytes, ends));
    return true;
}

static void seed(seed_sink add)
{
    add(SLICE("\4\x46\0\0\x20\0\0\0\0\x40\x11\0\0\x0a\0\0\1\xc0\0\2\1\1\1\1\1\0\7\0\x35"));
    add(SLICE("\3\x60\0\0\0\0\x14\6\x40\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1"
              "\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\2\x9c\x40\1\xbb"));
}

const struct property packets_property = {seed, check};
