#include "agent/base/flow.h"

#include <arpa/inet.h>

#include "common/base/text.h"

#define V4_PREFIX_BITS 96
#define IP_BITS 128

static struct in6_addr in6_of(const struct tower_ip *ip)
{
    struct in6_addr address;

    memcpy(&address, ip, sizeof(address));
    return address;
}

struct address_text ip_format(const struct tower_ip *ip)
{
    struct in6_addr address = in6_of(ip);
    struct address_text out;

    if (IN6_IS_ADDR_V4MAPPED(&address))
        inet_ntop(AF_INET, &address.s6_addr32[3], out.text, sizeof(out.text));
    else
        inet_ntop(AF_INET6, &address, out.text, sizeof(out.text));
    return out;
}

struct tower_network network_of(const struct in6_addr *address, size_t bits)
{
    struct tower_network network = {0};

    for (size_t bit = 0; bit < bits; bit++)
        network.mask.bytes[bit / 8] |= 0x80 >> bit % 8;
    for (size_t i = 0; i < sizeof(network.address); i++)
        network.address.bytes[i] = address->s6_addr[i] & network.mask.bytes[i];
    return network;
}

static int network_bits(const struct tower_network *network)
{
    int bits = 0;

    for (size_t i = 0; i < sizeof(network->mask); i++)
        bits += __builtin_popcount(network->mask.bytes[i]);
    return bits;
}

int network_family(const struct tower_network *network)
{
    struct in6_addr address = in6_of(&network->address);

    if (network_bits(network) == 0)
        return AF_UNSPEC;
    return IN6_IS_ADDR_V4MAPPED(&address) ? AF_INET : AF_INET6;
}

int flow_family(const struct tower_flow *flow)
{
    int family = network_family(&flow->to);

    return family != AF_UNSPEC ? family : network_family(&flow->from);
}

int flow_parse_peer(const char *text, struct tower_flow *flow, struct error *error)
{
    union socket_address peer;
    int r = socket_address_parse(text, &peer, error);

    if (r < 0)
        return r;

    struct in6_addr ip = socket_address_ip(&peer);
    if (IN6_IS_ADDR_UNSPECIFIED(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr32[3] == 0))
        return error_set(error, EINVAL,
                         "\"%s\" is an address to listen on. Give the one that is dialled, such as "
                         "127.0.0.1:%u.",
                         text, socket_address_port(&peer));

    memset(flow, 0, sizeof(*flow));
    flow->to = network_of(&ip, IP_BITS);
    flow->port = socket_address_port(&peer);
    flow->protocol = IPPROTO_TCP;
    return 0;
}

union socket_address flow_peer(const struct tower_flow *flow)
{
    struct in6_addr ip = in6_of(&flow->to.address);

    return socket_address_of(&ip, flow->port);
}

static bool network_parse(struct slice text, struct tower_network *network)
{
    struct slice address, length;
    struct host host;
    bool has_length = slice_cut(text, '/', &address, &length);

    if (slice_equal(text, SLICE("any")))
        return true;
    if (host_parse(address, &host) < 0 || host.family == AF_UNSPEC)
        return false;

    uint64_t skipped = IN6_IS_ADDR_V4MAPPED(&host.address) ? V4_PREFIX_BITS : 0;
    uint64_t bits = IP_BITS - skipped;
    if (has_length && text_parse_uint(length, bits, &bits) < 0)
        return false;
    *network = network_of(&host.address, skipped + bits);

    /* "10.0.0.5/8" could mean the one address or the whole network. */
    return memcmp(network->address.bytes, host.address.s6_addr, sizeof(host.address)) == 0;
}

/* The BPF wall holds IPv4 as ::ffff:0:0/96, so "::/0" and its like would let that through too. */
static bool is_ipv6_around_ipv4(struct slice text, const struct tower_network *network)
{
    const struct in6_addr ipv4 = {.s6_addr[10] = 0xff, .s6_addr[11] = 0xff};
    int bits = network_bits(network);
    struct tower_network around = network_of(&ipv4, bits);

    return !slice_equal(text, SLICE("any")) && bits < V4_PREFIX_BITS &&
           memcmp(&around, network, sizeof(around)) == 0;
}

static bool service_parse(struct slice text, struct tower_flow *flow)
{
    struct slice number, protocol;
    uint64_t port = 0;

    if (!slice_cut(text, '/', &number, &protocol) || slice_equal(protocol, SLICE("tcp")))
        flow->protocol = IPPROTO_TCP;
    else if (slice_equal(protocol, SLICE("udp")))
        flow->protocol = IPPROTO_UDP;
    else
        return false;

    if (!slice_equal(number, SLICE("any")) &&
        (text_parse_uint(number, UINT16_MAX, &port) < 0 || port == 0))
        return false;
    flow->port = port;
    return true;
}

int flow_parse(const char *text, struct tower_flow *flow, struct error *error)
{
    struct slice from, to, rest;

    memset(flow, 0, sizeof(*flow));
    if (!slice_cut(slice_of(text), ',', &from, &rest) || !slice_cut(rest, ',', &to, &rest) ||
        !service_parse(rest, flow))
        return error_set(error, EINVAL,
                         "\"%s\" is not FROM,TO,PORT. Write it like 172.30.0.0/24,172.30.0.2,8470 "
                         "or 172.30.0.2,any,53/udp.",
                         text);
    if (!network_parse(from, &flow->from) || !network_parse(to, &flow->to))
        return error_set(error, EINVAL,
                         "in \"%s\", each end must be a numeric address, `any`, or a network whose "
                         "host bits are zero, such as 10.0.0.0/8.",
                         text);
    if (is_ipv6_around_ipv4(from, &flow->from) || is_ipv6_around_ipv4(to, &flow->to))
        return error_set(error, EINVAL,
                         "in \"%s\", an IPv6 network holds ::ffff:0:0/96, which stands for all of "
                         "IPv4. Write `any` for both, or 2000::/3 for the IPv6 internet.",
                         text);

    int family = network_family(&flow->from);
    if (family != AF_UNSPEC && family != flow_family(flow))
        return error_set(error, EINVAL, "\"%s\" mixes IPv4 and IPv6. Give each a flow of its own.",
                         text);
    return 0;
}

static void network_format(struct buffer *out, const struct tower_network *network)
{
    int bits = network_bits(network);

    buffer_printf(out, "%s", bits ? ip_format(&network->address).text : "any");
    if (bits > 0 && bits < IP_BITS)
        buffer_printf(out, "/%d",
                      network_family(network) == AF_INET ? bits - V4_PREFIX_BITS : bits);
    buffer_append(out, SLICE(","));
}

void flow_format(struct buffer *out, const struct tower_flow *flow)
{
    network_format(out, &flow->from);
    network_format(out, &flow->to);
    if (flow->port)
        buffer_printf(out, "%u", flow->port);
    else
        buffer_append(out, SLICE("any"));
    if (flow->protocol == IPPROTO_UDP)
        buffer_append(out, SLICE("/udp"));
}
