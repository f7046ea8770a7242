/* Each match is what `nft` itself would compile, so that `nft list ruleset` reads well. */

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <stdio.h>

#include <libnftnl/expr.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include "agent/base/flow.h"
#include "agent/nft/batch.h"

#define TCP_FLAGS_OFFSET 13
#define LOGGED_BYTES 128 /* Headers, never contents worth the name. */

static struct nftnl_expr *add(struct nft_batch *batch, const char *name)
{
    struct nftnl_expr *expression = allocated(nftnl_expr_alloc(name));

    nftnl_rule_add_expr(batch->rule, expression);
    return expression;
}

static void load_payload(struct nft_batch *batch, int base, unsigned offset, size_t len)
{
    struct nftnl_expr *load = add(batch, "payload");

    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_BASE, base);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_LEN, len);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
}

static struct nftnl_expr *load_socket(struct nft_batch *batch, int key)
{
    struct nftnl_expr *load = add(batch, "socket");

    nftnl_expr_set_u32(load, NFTNL_EXPR_SOCKET_KEY, key);
    nftnl_expr_set_u32(load, NFTNL_EXPR_SOCKET_DREG, NFT_REG_1);
    return load;
}

static void apply_mask(struct nft_batch *batch, const void *mask, size_t len)
{
    static const struct tower_ip zeros;
    struct nftnl_expr *bitwise = add(batch, "bitwise");

    nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_SREG, NFT_REG_1);
    nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_DREG, NFT_REG_1);
    nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_LEN, len);
    nftnl_expr_set(bitwise, NFTNL_EXPR_BITWISE_MASK, mask, len);
    nftnl_expr_set(bitwise, NFTNL_EXPR_BITWISE_XOR, &zeros, len);
}

static void compare(struct nft_batch *batch, bool equal, const void *value, size_t len)
{
    struct nftnl_expr *comparison = add(batch, "cmp");

    nftnl_expr_set_u32(comparison, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(comparison, NFTNL_EXPR_CMP_OP, equal ? NFT_CMP_EQ : NFT_CMP_NEQ);
    nftnl_expr_set(comparison, NFTNL_EXPR_CMP_DATA, value, len);
}

void match_meta(struct nft_batch *batch, int key, bool equal, const void *value, size_t len)
{
    struct nftnl_expr *load = add(batch, "meta");

    nftnl_expr_set_u32(load, NFTNL_EXPR_META_KEY, key);
    nftnl_expr_set_u32(load, NFTNL_EXPR_META_DREG, NFT_REG_1);
    compare(batch, equal, value, len);
}

void match_mark(struct nft_batch *batch, bool equal, uint32_t mark)
{
    match_meta(batch, NFT_META_MARK, equal, &mark, sizeof(mark));
}

void match_family(struct nft_batch *batch, int family)
{
    uint16_t ethertype = htons(family == AF_INET ? ETHERTYPE_IP : ETHERTYPE_IPV6);
    uint8_t protocol = family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6;

    if (family == AF_UNSPEC)
        return;
    if (batch->table.family == NFPROTO_NETDEV)
        match_meta(batch, NFT_META_PROTOCOL, true, &ethertype, sizeof(ethertype));
    else
        match_meta(batch, NFT_META_NFPROTO, true, &protocol, sizeof(protocol));
}

void match_protocol(struct nft_batch *batch, uint8_t protocol)
{
    match_meta(batch, NFT_META_L4PROTO, true, &protocol, sizeof(protocol));
}

void match_network(struct nft_batch *batch, enum end end, const struct tower_network *network)
{
    int family = network_family(network);
    size_t len = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    size_t skipped = sizeof(network->address) - len;
    size_t source =
        family == AF_INET ? offsetof(struct iphdr, saddr) : offsetof(struct ip6_hdr, ip6_src);

    if (family == AF_UNSPEC)
        return;
    load_payload(batch, NFT_PAYLOAD_NETWORK_HEADER, end == END_SOURCE ? source : source + len, len);
    if (network->mask.bytes[sizeof(network->mask) - 1] != 0xff)
        apply_mask(batch, network->mask.bytes + skipped, len);
    compare(batch, true, network->address.bytes + skipped, len);
}

void match_port(struct nft_batch *batch, enum end end, uint16_t port)
{
    if (port == 0)
        return;
    port = htons(port);
    load_payload(batch, NFT_PAYLOAD_TRANSPORT_HEADER, end == END_SOURCE ? 0 : sizeof(port),
                 sizeof(port));
    compare(batch, true, &port, sizeof(port));
}

void match_tcp_flags(struct nft_batch *batch, uint8_t mask, bool equal, uint8_t flags)
{
    load_payload(batch, NFT_PAYLOAD_TRANSPORT_HEADER, TCP_FLAGS_OFFSET, 1);
    apply_mask(batch, &mask, 1);
    compare(batch, equal, &flags, 1);
}

void match_transport_byte(struct nft_batch *batch, unsigned offset, uint8_t value)
{
    load_payload(batch, NFT_PAYLOAD_TRANSPORT_HEADER, offset, 1);
    compare(batch, true, &value, 1);
}

static void load_cgroup(struct nft_batch *batch, unsigned level)
{
    nftnl_expr_set_u32(load_socket(batch, NFT_SOCKET_CGROUPV2), NFTNL_EXPR_SOCKET_LEVEL, level);
}

void match_cgroup(struct nft_batch *batch, unsigned level, uint64_t id)
{
    load_cgroup(batch, level);
    compare(batch, true, &id, sizeof(id));
}

void match_foreign_socket(struct nft_batch *batch, uint32_t own_mark)
{
    load_socket(batch, NFT_SOCKET_MARK);
    compare(batch, false, &own_mark, sizeof(own_mark));
}

void match_rate(struct nft_batch *batch, unsigned per_second)
{
    struct nftnl_expr *limit = add(batch, "limit");

    nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_RATE, per_second);
    nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_UNIT, 1);
    nftnl_expr_set_u32(limit, NFTNL_EXPR_LIMIT_BURST, per_second);
    nftnl_expr_set_u32(limit, NFTNL_EXPR_LIMIT_TYPE, NFT_LIMIT_PKTS);
}

void rule_count(struct nft_batch *batch, const char *counter)
{
    struct nftnl_expr *reference = add(batch, "objref");

    nftnl_expr_set_u32(reference, NFTNL_EXPR_OBJREF_IMM_TYPE, NFT_OBJECT_COUNTER);
    nftnl_expr_set_str(reference, NFTNL_EXPR_OBJREF_IMM_NAME,
                       table_own_name(&batch->table, counter).text);
}

void rule_log(struct nft_batch *batch, uint16_t group, const char *prefix)
{
    struct nftnl_expr *log = add(batch, "log");

    nftnl_expr_set_str(log, NFTNL_EXPR_LOG_PREFIX, prefix);
    nftnl_expr_set_u16(log, NFTNL_EXPR_LOG_GROUP, group);
    nftnl_expr_set_u32(log, NFTNL_EXPR_LOG_SNAPLEN, LOGGED_BYTES);
    nftnl_expr_set_u16(log, NFTNL_EXPR_LOG_QTHRESHOLD, 1);
}

static void end_with(struct nft_batch *batch, int code, const char *chain)
{
    struct nftnl_expr *verdict = add(batch, "immediate");

    nftnl_expr_set_u32(verdict, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(verdict, NFTNL_EXPR_IMM_VERDICT, code);
    if (chain)
        nftnl_expr_set_str(verdict, NFTNL_EXPR_IMM_CHAIN,
                           table_own_name(&batch->table, chain).text);
    rule_end(batch);
}

void rule_accept(struct nft_batch *batch)
{
    end_with(batch, batch->table.part ? NFT_RETURN : NF_ACCEPT, NULL);
}

void rule_drop(struct nft_batch *batch)
{
    end_with(batch, NF_DROP, NULL);
}

void rule_jump(struct nft_batch *batch, const char *chain)
{
    end_with(batch, NFT_JUMP, chain);
}

void rule_jump_by_cgroup(struct nft_batch *batch, unsigned level, const char *map)
{
    load_cgroup(batch, level);

    struct nftnl_expr *lookup = add(batch, "lookup");
    nftnl_expr_set_u32(lookup, NFTNL_EXPR_LOOKUP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(lookup, NFTNL_EXPR_LOOKUP_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_str(lookup, NFTNL_EXPR_LOOKUP_SET, map);
    rule_end(batch);
}

void rule_reset(struct nft_batch *batch)
{
    nftnl_expr_set_u32(add(batch, "reject"), NFTNL_EXPR_REJECT_TYPE, NFT_REJECT_TCP_RST);
    rule_end(batch);
}
