#include "common/net/address_class.h"

#include <stdbool.h>
#include <string.h>

struct range {
    uint8_t prefix[16];
    unsigned bits;
    enum address_class class;
    unsigned ipv4_at; /* Where an IPv4 address is embedded; 0 if none is. */
};

/* After IANA's special-purpose registries. The first match counts, and the last row matches all.
 * The documentation ranges are left public: they lead nowhere, and test networks use them. */
static const struct range ipv4_ranges[] = {
    {{0}, 8, ADDRESS_FORBIDDEN},                   /* Linux takes 0.0.0.0 for this host. */
    {{169, 254}, 16, ADDRESS_FORBIDDEN},           /* Link-local, and most clouds' metadata. */
    {{100, 100, 100, 200}, 32, ADDRESS_FORBIDDEN}, /* Alibaba Cloud's metadata. */
    {{168, 63, 129, 16}, 32, ADDRESS_FORBIDDEN},   /* Azure's host agent. */
    {{224}, 4, ADDRESS_FORBIDDEN},                 /* Multicast. */
    {{255, 255, 255, 255}, 32, ADDRESS_FORBIDDEN},
    {{10}, 8, ADDRESS_PRIVATE},
    {{100, 64}, 10, ADDRESS_PRIVATE}, /* Carrier-grade NAT, and mesh VPNs. */
    {{127}, 8, ADDRESS_PRIVATE},
    {{172, 16}, 12, ADDRESS_PRIVATE},
    {{192, 0, 0}, 24, ADDRESS_PRIVATE},   /* Protocol assignments. */
    {{192, 88, 99}, 24, ADDRESS_PRIVATE}, /* 6to4 relays. */
    {{192, 168}, 16, ADDRESS_PRIVATE},
    {{198, 18}, 15, ADDRESS_PRIVATE}, /* Benchmarking. */
    {{240}, 4, ADDRESS_PRIVATE},      /* Reserved, and used inside some clouds. */
    {{0}, 0, ADDRESS_PUBLIC},
};

static const struct range ipv6_ranges[] = {
    {{[15] = 1}, 128, ADDRESS_PRIVATE},
    {{0}, 96, ADDRESS_PRIVATE, 12},                         /* IPv4-compatible, and "::". */
    {{[10] = 0xff, 0xff}, 96, ADDRESS_PRIVATE, 12},         /* IPv4-mapped. */
    {{[8] = 0xff, 0xff}, 96, ADDRESS_PRIVATE, 12},          /* IPv4-translated. */
    {{0, 0x64, 0xff, 0x9b}, 96, ADDRESS_PRIVATE, 12},       /* NAT64. */
    {{0, 0x64, 0xff, 0x9b, 0, 1}, 96, ADDRESS_PRIVATE, 12}, /* NAT64, local use. */
    {{0x20, 0x02}, 16, ADDRESS_PRIVATE, 2},                 /* 6to4. */
    {{0x20, 0x01}, 23, ADDRESS_PRIVATE},                    /* Teredo, and protocol assignments. */
    {{0xfd, 0, 0x0e, 0xc2}, 32, ADDRESS_FORBIDDEN},         /* AWS's metadata. */
    {{0xfd, 0x20, 0, 0xce, [14] = 0x02, 0x54}, 128, ADDRESS_FORBIDDEN}, /* Google Cloud's. */
    {{0xfe, 0x80}, 10, ADDRESS_FORBIDDEN},                              /* Link-local. */
    {{0xff}, 8, ADDRESS_FORBIDDEN},                                     /* Multicast. */
    {{0x20}, 3, ADDRESS_PUBLIC},                                        /* Global unicast. */
    {{0}, 0, ADDRESS_PRIVATE},
};

static bool contains(const struct range *range, const uint8_t *address)
{
    unsigned whole = range->bits / 8, rest = range->bits % 8;

    if (memcmp(address, range->prefix, whole) != 0)
        return false;
    return rest == 0 || (address[whole] ^ range->prefix[whole]) >> (8 - rest) == 0;
}

static const struct range *find(const struct range *ranges, const uint8_t *address)
{
    while (!contains(ranges, address))
        ranges++;
    return ranges;
}

enum address_class address_classify(const struct in6_addr *address, int family)
{
    if (family == AF_INET)
        return find(ipv4_ranges, &address->s6_addr[12])->class;

    const struct range *range = find(ipv6_ranges, address->s6_addr);

    if (range->ipv4_at &&
        find(ipv4_ranges, &address->s6_addr[range->ipv4_at])->class == ADDRESS_FORBIDDEN)
        return ADDRESS_FORBIDDEN;
    return range->class;
}
