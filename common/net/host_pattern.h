/* What a connect rule or a grant names: a host, the names below one, or a range of addresses. */
#pragma once

#include "common/net/address.h"

enum pattern_kind {
    PATTERN_NAME,  /* github.com */
    PATTERN_BELOW, /* *.example.org */
    PATTERN_RANGE, /* 10.0.0.0/8, or one address */
};

struct host_pattern {
    enum pattern_kind kind;
    struct host host; /* What follows "*.", or the range's first address. */
    unsigned prefix;  /* Of a range, in bits of the v4-mapped or IPv6 address. */
};

/* Takes a pattern with an optional ":PORT", or a URL with no path. `port` is 0 if it names none. */
int host_pattern_parse(const char *text, struct host_pattern *pattern, uint16_t *port,
                       struct error *error);

/* The canonical spelling, which parses to the same pattern. */
struct address_text host_pattern_format(const struct host_pattern *pattern);

/* The address with all but its first `prefix` bits cleared. */
struct in6_addr address_mask(struct in6_addr address, unsigned prefix);
