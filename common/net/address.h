/* Host names, socket addresses and URLs, each in one canonical form. */
#pragma once

#include <netinet/in.h>

#include "common/base/error.h"
#include "common/base/slice.h"

#define HOST_MAX 253
#define HTTP_PORT 80

/* The one spelling that rules, the resolver and the log see: lower case, no trailing dot, and an
 * address as inet_ntop() prints it, without brackets. */
struct host {
    char name[HOST_MAX + 1];
    int family;              /* AF_INET or AF_INET6 for a literal address, else AF_UNSPEC. */
    struct in6_addr address; /* Of a literal. IPv4 is held v4-mapped. */
};

/* Takes a name, a dotted quad, or an IPv6 address with or without brackets. Other numeric forms
 * ("0x7f.1", "2130706433") are refused, because resolvers disagree on them. */
int host_parse(struct slice text, struct host *host);

/* IPv4 is v4-mapped. */
struct host host_of_address(const struct in6_addr *address);

/* `localhost`, 127.0.0.0/8 or ::1. */
bool host_is_loopback(const struct host *host);

/* All names for loopback count as one. */
bool host_is_same(const struct host *host, const struct host *other);

/* "HOST[:PORT]" or "[IPV6][:PORT]". With `default_port` 0, the port is required. */
int host_port_parse(struct slice text, uint16_t default_port, struct host *host, uint16_t *port);

struct address_text {
    char text[HOST_MAX + sizeof("[]:65535")];
};

/* "name:port", with brackets around IPv6. Port 0 is left out. */
struct address_text host_port_format(const char *name, uint16_t port);

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* "ADDR:PORT" with a literal address. */
int socket_address_parse(const char *text, union socket_address *address, struct error *error);
union socket_address socket_address_of(const struct in6_addr *address, uint16_t port);
socklen_t socket_address_len(const union socket_address *address);
uint16_t socket_address_port(const union socket_address *address);
struct in6_addr socket_address_ip(const union socket_address *address); /* IPv4 as v4-mapped. */
struct address_text socket_address_format(const union socket_address *address);

struct url {
    bool tls;
    struct host host;
    uint16_t port;
    struct slice path;  /* Into the parsed text. Empty, or starts with "/". */
    struct slice query; /* Without the "?". */
};

/* Steps over "https://" or "http://", and gives that scheme's port or 0. */
uint16_t url_take_scheme(struct slice *text);

/* http:// or https://, with no user and no fragment. */
int url_parse(struct slice text, struct url *url, struct error *error);

/* What belongs in a Host header: the scheme's own port is left out. */
struct address_text url_authority(const struct url *url);
