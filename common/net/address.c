#include "common/net/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

#include "common/base/cursor.h"
#include "common/base/text.h"

#define LABEL_MAX 63
#define V4_OFFSET 12 /* Of the IPv4 address in its mapped form. */

static struct in6_addr map_v4(struct in_addr v4)
{
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

    memcpy(&mapped.s6_addr[V4_OFFSET], &v4, sizeof(v4));
    return mapped;
}

/* A v4-mapped address is named as the IPv4 address that it is, so that one rule covers both. */
static void name_literal(struct host *host)
{
    bool v4 = IN6_IS_ADDR_V4MAPPED(&host->address);

    host->family = v4 ? AF_INET : AF_INET6;
    inet_ntop(host->family, &host->address.s6_addr[v4 ? V4_OFFSET : 0], host->name,
              sizeof(host->name));
}

struct host host_of_address(const struct in6_addr *address)
{
    struct host host = {.address = *address};

    name_literal(&host);
    return host;
}

static bool is_label_byte(uint8_t c)
{
    return isalnum(c) || c == '-' || c == '_';
}

/* The URL standard, "ends in a number": such a name is an address to some parsers. */
static bool is_number(struct slice label)
{
    bool hex = slice_starts_with(label, SLICE("0x"));

    for (size_t i = hex ? 2 : 0; i < label.len; i++)
        if (!(hex ? isxdigit((uint8_t)label.ptr[i]) : isdigit((uint8_t)label.ptr[i])))
            return false;
    return true;
}

static int check_name(const char *name)
{
    struct cursor cursor = cursor_of(slice_of(name));
    struct slice label;

    do {
        label = cursor_span(&cursor, is_label_byte);
        if (label.len == 0 || label.len > LABEL_MAX)
            return -EINVAL;
    } while (cursor_accept(&cursor, SLICE(".")));
    return cursor_finished(&cursor) && !is_number(label) ? 0 : -EINVAL;
}

int host_parse(struct slice text, struct host *host)
{
    bool bracketed = slice_starts_with(text, SLICE("[")) && slice_ends_with(text, SLICE("]"));
    struct in_addr v4;

    if (bracketed)
        text = slice_head(slice_skip(text, 1), text.len - 2);
    else if (slice_ends_with(text, SLICE(".")))
        text.len--;
    if (text.len == 0 || text.len > HOST_MAX || memchr(text.ptr, '\0', text.len))
        return -EINVAL;

    for (size_t i = 0; i < text.len; i++)
        host->name[i] = (char)tolower((uint8_t)text.ptr[i]);
    host->name[text.len] = '\0';
    host->family = AF_UNSPEC;
    host->address = in6addr_any;

    if (bracketed || strchr(host->name, ':')) {
        if (inet_pton(AF_INET6, host->name, &host->address) != 1)
            return -EINVAL;
    } else if (inet_pton(AF_INET, host->name, &v4) == 1) {
        host->address = map_v4(v4);
    } else {
        return check_name(host->name);
    }
    name_literal(host);
    return 0;
}

bool host_is_loopback(const struct host *host)
{
    if (host->family == AF_INET)
        return host->address.s6_addr[12] == IN_LOOPBACKNET;
    return host->family == AF_INET6 ? IN6_IS_ADDR_LOOPBACK(&host->address)
                                    : strcmp(host->name, "localhost") == 0;
}

bool host_is_same(const struct host *host, const struct host *other)
{
    return strcmp(host->name, other->name) == 0 ||
           (host_is_loopback(host) && host_is_loopback(other));
}

int host_port_parse(struct slice text, uint16_t default_port, struct host *host, uint16_t *port)
{
    struct slice name, rest;
    uint64_t number = default_port;

    if (slice_starts_with(text, SLICE("["))) {
        slice_cut(text, ']', &name, &rest);
        name = slice_head(text, name.len + 1);
    } else {
        slice_cut(text, ':', &name, &rest);
    }

    struct cursor behind = cursor_of(slice_skip(text, name.len));
    if (behind.rest.len > 0 && (!cursor_accept(&behind, SLICE(":")) ||
                                text_parse_uint(behind.rest, UINT16_MAX, &number) < 0))
        return -EINVAL;
    if (number == 0)
        return -EINVAL;
    *port = (uint16_t)number;
    return host_parse(name, host);
}

struct address_text host_port_format(const char *name, uint16_t port)
{
    struct address_text out;
    size_t len =
        snprintf(out.text, sizeof(out.text), strchr(name, ':') ? "[%.*s]" : "%.*s", HOST_MAX, name);

    if (port != 0)
        snprintf(out.text + len, sizeof(out.text) - len, ":%u", port);
    return out;
}

int socket_address_parse(const char *text, union socket_address *address, struct error *error)
{
    struct host host;
    uint16_t port;

    if (host_port_parse(slice_of(text), 0, &host, &port) < 0 || host.family == AF_UNSPEC)
        return error_set(error, EINVAL,
                         "\"%s\" is not ADDR:PORT. Give a numeric address and a port, such as "
                         "127.0.0.1:8470 or [::1]:8470.",
                         text);
    *address = socket_address_of(&host.address, port);
    return 0;
}

union socket_address socket_address_of(const struct in6_addr *address, uint16_t port)
{
    union socket_address out;

    memset(&out, 0, sizeof(out));
    if (IN6_IS_ADDR_V4MAPPED(address)) {
        out.v4.sin_family = AF_INET;
        out.v4.sin_port = htons(port);
        memcpy(&out.v4.sin_addr, &address->s6_addr[V4_OFFSET], sizeof(out.v4.sin_addr));
    } else {
        out.v6.sin6_family = AF_INET6;
        out.v6.sin6_port = htons(port);
        out.v6.sin6_addr = *address;
    }
    return out;
}

socklen_t socket_address_len(const union socket_address *address)
{
    return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

uint16_t socket_address_port(const union socket_address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

struct in6_addr socket_address_ip(const union socket_address *address)
{
    return address->any.sa_family == AF_INET ? map_v4(address->v4.sin_addr) : address->v6.sin6_addr;
}

struct address_text socket_address_format(const union socket_address *address)
{
    struct host host = {.address = socket_address_ip(address)};

    name_literal(&host);
    return host_port_format(host.name, socket_address_port(address));
}

static bool is_authority_byte(uint8_t c)
{
    return c != '/' && c != '?';
}

static bool is_url_byte(uint8_t c)
{
    return c > ' ' && c < 0x7f && c != '#';
}

uint16_t url_take_scheme(struct slice *text)
{
    bool tls = slice_starts_with_nocase(*text, SLICE("https://"));
    struct slice scheme = slice_of(tls ? "https://" : "http://");

    if (!slice_starts_with_nocase(*text, scheme))
        return 0;
    *text = slice_skip(*text, scheme.len);
    return tls ? 443 : 80;
}

int url_parse(struct slice text, struct url *url, struct error *error)
{
    struct cursor whole = cursor_of(text), cursor = whole;
    uint16_t usual_port = url_take_scheme(&cursor.rest);

    url->tls = usual_port == 443;
    if (!usual_port)
        return error_set(error, EINVAL, "\"%.*s\" is not a URL. Start it with https://.",
                         SLICE_ARG(text));

    struct slice authority = cursor_span(&cursor, is_authority_byte);
    if (memchr(authority.ptr, '@', authority.len))
        return error_set(error, EINVAL,
                         "the URL holds a user or a password. Remove the part "
                         "before \"@\": credentials belong in the vault.");
    if (cursor_span(&whole, is_url_byte).len != text.len)
        return error_set(error, EINVAL,
                         "the URL \"%.*s\" holds a space, a \"#\" or a character outside ASCII. "
                         "Remove or percent-encode it.",
                         SLICE_ARG(text));
    if (host_port_parse(authority, usual_port, &url->host, &url->port) < 0)
        return error_set(error, EINVAL, "\"%.*s\" in the URL is not HOST or HOST:PORT.",
                         SLICE_ARG(authority));
    slice_cut(cursor.rest, '?', &url->path, &url->query);
    return 0;
}

struct address_text url_authority(const struct url *url)
{
    return host_port_format(url->host.name, url->port == (url->tls ? 443 : 80) ? 0 : url->port);
}
