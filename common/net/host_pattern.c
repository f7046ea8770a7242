#include "common/net/host_pattern.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "common/base/text.h"

#define ADDRESS_BITS 128
#define MAPPED_BITS 96

struct in6_addr address_mask(struct in6_addr address, unsigned prefix)
{
    for (unsigned byte = prefix / 8; byte < sizeof(address); byte++)
        address.s6_addr[byte] &= byte == prefix / 8 ? 0xff00 >> (prefix % 8) : 0;
    return address;
}

static unsigned bits_before(const struct host *host)
{
    return host->family == AF_INET ? MAPPED_BITS : 0;
}

static int parse_port(struct slice text, uint16_t *port, struct error *error)
{
    uint64_t number;

    if (text_parse_uint(text, UINT16_MAX, &number) < 0 || number == 0)
        return error_set(error, EINVAL, "\"%.*s\" is not a port from 1 to 65535", SLICE_ARG(text));
    *port = number;
    return 0;
}

static bool is_ascii(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if ((uint8_t)text.ptr[i] >= 0x80)
            return false;
    return true;
}

static int parse_host(struct slice text, struct host_pattern *pattern, struct error *error)
{
    bool below = slice_starts_with(text, SLICE("*."));
    struct slice name = slice_skip(text, below ? 2 : 0);

    if (memchr(name.ptr, '*', name.len))
        return error_set(error, EINVAL,
                         "\"%.*s\": a wildcard stands only before a domain, as in *.example.org",
                         SLICE_ARG(text));
    if (slice_starts_with(text, SLICE(".")))
        return error_set(error, EINVAL, "\"%.*s\": for the names below a domain, write \"*%.*s\"",
                         SLICE_ARG(text), SLICE_ARG(text));
    if (!is_ascii(name))
        return error_set(error, EINVAL, "\"%.*s\" is not ASCII; write the name in its xn-- form",
                         SLICE_ARG(text));
    if (host_parse(name, &pattern->host) < 0 || (below && pattern->host.family != AF_UNSPEC))
        return error_set(error, EINVAL,
                         "\"%.*s\" is not a host; write example.org, *.example.org, an address or "
                         "a range such as 192.0.2.0/24",
                         SLICE_ARG(text));

    pattern->kind = below ? PATTERN_BELOW : PATTERN_NAME;
    if (pattern->host.family != AF_UNSPEC) {
        pattern->kind = PATTERN_RANGE;
        pattern->prefix = ADDRESS_BITS;
    }
    return 0;
}

static int parse_host_and_port(struct slice text, struct host_pattern *pattern, uint16_t *port,
                               struct error *error)
{
    const char *first = memchr(text.ptr, ':', text.len), *last = memrchr(text.ptr, ':', text.len);

    /* Several colons belong to an IPv6 address, unless a bracket ends it. */
    if (last && (first == last || last[-1] == ']')) {
        size_t host_len = last - text.ptr;
        int r = parse_port(slice_skip(text, host_len + 1), port, error);

        if (r < 0)
            return r;
        text.len = host_len;
    }
    return parse_host(text, pattern, error);
}

static int parse_prefix(struct slice text, struct host_pattern *pattern, uint16_t *port,
                        struct error *error)
{
    struct host *host = &pattern->host;
    unsigned most = ADDRESS_BITS - bits_before(host);
    struct slice bits, port_text;
    struct in6_addr first;
    char spelled[INET6_ADDRSTRLEN];
    uint64_t prefix;

    if (slice_cut(text, ':', &bits, &port_text) && parse_port(port_text, port, error) < 0)
        return -EINVAL;
    if (text_parse_uint(bits, most, &prefix) < 0)
        return error_set(error, EINVAL, "\"%s/%.*s\": the prefix length runs from 0 to %u",
                         host->name, SLICE_ARG(bits), most);

    pattern->prefix = bits_before(host) + prefix;
    first = address_mask(host->address, pattern->prefix);
    if (IN6_ARE_ADDR_EQUAL(&first, &host->address))
        return 0;
    inet_ntop(host->family, first.s6_addr + bits_before(host) / 8, spelled, sizeof(spelled));
    return error_set(error, EINVAL,
                     "\"%s/%.*s\" starts inside its range; write %s/%.*s, or %s alone", host->name,
                     SLICE_ARG(bits), spelled, SLICE_ARG(bits), host->name);
}

int host_pattern_parse(const char *text, struct host_pattern *pattern, uint16_t *port,
                       struct error *error)
{
    struct slice rest = slice_of(text), authority, tail;
    uint16_t scheme_port = url_take_scheme(&rest);
    int r;

    if (strchr(text, '@'))
        return error_set(error, EINVAL, "a host takes no user or password; remove all up to the @");
    if (!scheme_port && strstr(text, "://"))
        return error_set(error, EINVAL, "\"%s\" is not an http or https URL; write HOST:PORT",
                         text);

    *pattern = (struct host_pattern){0};
    *port = scheme_port;
    slice_cut(rest, '/', &authority, &tail);
    r = parse_host_and_port(authority, pattern, port, error);
    if (r < 0 || tail.len == 0)
        return r;
    if (pattern->kind == PATTERN_RANGE && !scheme_port)
        return parse_prefix(tail, pattern, port, error);
    return error_set(
        error, EINVAL,
        "\"%s\" has a path, which Tower cannot see in a tunnel; write %s for the "
        "whole host, or make it a provider",
        text, host_port_format(host_pattern_format(pattern).text, *port == 443 ? 0 : *port).text);
}

struct address_text host_pattern_format(const struct host_pattern *pattern)
{
    const struct host *host = &pattern->host;
    struct address_text out;

    if (pattern->kind == PATTERN_RANGE && pattern->prefix < ADDRESS_BITS)
        snprintf(out.text, sizeof(out.text), "%.*s/%u", INET6_ADDRSTRLEN, host->name,
                 pattern->prefix - bits_before(host));
    else
        snprintf(out.text, sizeof(out.text), "%s%s", pattern->kind == PATTERN_BELOW ? "*." : "",
                 host->name);
    return out;
}
