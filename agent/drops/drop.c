#include "agent/drops/drop.h"

#include <net/ethernet.h>
#include <netinet/ip.h>

#include "agent/base/flow.h"
#include "common/base/cursor.h"

#define MAX_SUMMARY 64

static void take_ip(struct cursor *cursor, size_t len, struct tower_ip *ip)
{
    struct slice bytes = cursor_take(cursor, len);

    if (len == sizeof(struct in_addr))
        ip->bytes[10] = ip->bytes[11] = 0xff;
    memcpy(ip->bytes + sizeof(*ip) - bytes.len, bytes.ptr, bytes.len);
}

/* RFC 791, 3.1. Each gives whether the transport header comes next. */
static bool take_ipv4(struct cursor *cursor, struct tower_drop *drop)
{
    size_t header_len = (cursor_uint(cursor, 1) & 0xf) * 4;

    cursor_take(cursor, 5);
    bool first_fragment = (cursor_uint(cursor, 2) & IP_OFFMASK) == 0;
    cursor_take(cursor, 1);
    drop->protocol = cursor_uint(cursor, 1);
    cursor_take(cursor, 2);
    take_ip(cursor, sizeof(struct in_addr), &drop->source);
    take_ip(cursor, sizeof(struct in_addr), &drop->address);
    cursor_take(cursor, header_len > sizeof(struct iphdr) ? header_len - sizeof(struct iphdr) : 0);
    return first_fragment;
}

/* RFC 8200, 3. */
static bool take_ipv6(struct cursor *cursor, struct tower_drop *drop)
{
    cursor_take(cursor, 6);
    drop->protocol = cursor_uint(cursor, 1);
    cursor_take(cursor, 1);
    take_ip(cursor, sizeof(struct in6_addr), &drop->source);
    take_ip(cursor, sizeof(struct in6_addr), &drop->address);
    return true;
}

static bool has_ports(int protocol)
{
    return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_UDPLITE ||
           protocol == IPPROTO_SCTP;
}

struct drop drop_from_packet(const struct logged_packet *packet, bool on_bridge)
{
    struct drop drop = {.layer = LAYER_NFT, .has_uid = packet->has_uid, .count = 1};
    struct cursor cursor = cursor_of(packet->bytes);
    struct tower_drop ip = {.kind = TOWER_DROP_IP};
    bool is_ip = packet->ethertype == ETHERTYPE_IP || packet->ethertype == ETHERTYPE_IPV6;
    bool has_transport =
        is_ip && (packet->ethertype == ETHERTYPE_IP ? take_ipv4 : take_ipv6)(&cursor, &ip);

    drop.what = (struct tower_drop){.kind = TOWER_DROP_FRAME, .protocol = packet->ethertype};
    if (is_ip && !cursor.failed) {
        if (has_transport && has_ports(ip.protocol))
            ip.port = cursor_uint(&cursor, 4) & UINT16_MAX;
        if (packet->inbound)
            ip.address = ip.source;
        if (!on_bridge)
            ip.source = (struct tower_ip){0};
        drop.what = ip;
    }
    drop.what.inbound = packet->inbound;
    drop.what.uid = packet->uid;
    return drop;
}

static json_t *protocol_to_json(const struct tower_drop *what)
{
    static const char *const protocols[] = {
        [IPPROTO_ICMP] = "icmp",      [IPPROTO_TCP] = "tcp",       [IPPROTO_UDP] = "udp",
        [IPPROTO_GRE] = "gre",        [IPPROTO_ICMPV6] = "icmpv6", [IPPROTO_SCTP] = "sctp",
        [IPPROTO_UDPLITE] = "udplite"};

    switch (what->kind) {
    case TOWER_DROP_RAW:
        return json_string("raw");
    case TOWER_DROP_UNIX:
        return json_string("unix");
    case TOWER_DROP_FRAME:
        return json_sprintf("ether-%04x", what->protocol);
    case TOWER_DROP_FAMILY:
        if (what->protocol == AF_PACKET || what->protocol == AF_VSOCK)
            return json_string(what->protocol == AF_PACKET ? "packet" : "vsock");
        return json_sprintf("family-%u", what->protocol);
    default:
        if (what->protocol < ARRAY_LEN(protocols) && protocols[what->protocol])
            return json_string(protocols[what->protocol]);
        return json_sprintf("ip-%u", what->protocol);
    }
}

static json_t *padded_to_json(const char *text, size_t size)
{
    while (size > 0 && text[size - 1] == '\0')
        size--;
    return text_to_json((struct slice){text, size});
}

static void add_description(json_t *row, const struct drop *drop)
{
    const struct tower_drop *what = &drop->what;

    json_object_set_new(row, "protocol", protocol_to_json(what));
    json_object_set_new(row, "direction", json_string(what->inbound ? "in" : "out"));
    if (what->kind == TOWER_DROP_IP)
        json_object_set_new(row, "address", json_string(ip_format(&what->address).text));
    if (what->kind == TOWER_DROP_UNIX)
        json_object_set_new(row, "address", padded_to_json(what->path.text, sizeof(what->path)));
    if (what->port)
        json_object_set_new(row, "port", json_integer(what->port));
    if (memcmp(what->source.bytes, &in6addr_any, sizeof(what->source)) != 0)
        json_object_set_new(row, "source", json_string(ip_format(&what->source).text));
    if (what->pid) {
        json_object_set_new(row, "pid", json_integer(what->pid));
        json_object_set_new(
            row, "comm",
            text_to_json((struct slice){what->comm, strnlen(what->comm, sizeof(what->comm))}));
    }
    if (drop->has_uid)
        json_object_set_new(row, "uid", json_integer(what->uid));
}

json_t *drop_to_json(const struct drop *drop)
{
    json_t *row = json_pack("{s:s}", "layer", layer_name(drop->layer));

    if (drop->folded)
        json_object_set_new(row, "folded", json_true());
    else
        add_description(row, drop);
    json_object_set_new(row, "count", json_integer((json_int_t)drop->count));
    return row;
}

/* Gives false if the summary has no entry like it. */
static bool add_to_like(json_t *summary, json_t *entry, json_int_t count)
{
    json_t *other;
    size_t index;

    json_array_foreach(summary, index, other) {
        json_t *total = json_object_get(other, "count");

        json_object_set_new(entry, "count", json_copy(total));
        if (json_equal(entry, other))
            return json_integer_set(total, json_integer_value(total) + count) == 0;
    }
    json_object_set_new(entry, "count", json_integer(count));
    return false;
}

void drop_summarise(json_t *summary, const struct drop *drop)
{
    AUTO(json_decref) json_t *entry = drop_to_json(drop);

    json_object_del(entry, "pid");
    json_object_del(entry, "uid");
    if (add_to_like(summary, entry, (json_int_t)drop->count))
        return;
    if (!drop->folded && json_array_size(summary) >= MAX_SUMMARY)
        drop_summarise(summary,
                       &(struct drop){.layer = drop->layer, .count = drop->count, .folded = true});
    else
        json_array_append(summary, entry);
}
