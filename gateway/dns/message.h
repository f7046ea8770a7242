/* Reads a runtime's DNS query and writes the answer (RFC 1035 section 4). No I/O. */
#pragma once

#include "common/base/buffer.h"
#include "common/net/address.h"

/* A header, the longest name, its type and its class. What follows them is never read. */
#define DNS_QUERY_MAX (12 + 255 + 4)

enum dns_code {
    DNS_NO_ERROR,
    DNS_FORMAT_ERROR,
    DNS_SERVER_FAILURE,
    DNS_NO_SUCH_NAME,
    DNS_NOT_IMPLEMENTED,
};

enum dns_type { DNS_TYPE_A = 1, DNS_TYPE_PTR = 12, DNS_TYPE_AAAA = 28 };

struct dns_query {
    uint16_t id, flags, type;
    struct slice question; /* As it came. Empty if it could not be read. */

    /* In lower case, with no dot at its end. "?" stands for each byte that no host name has. */
    char name[HOST_MAX + 1];
};

/* Gives DNS_NO_ERROR, the code with which to refuse it, or -EBADMSG if it gets no answer at all. */
int dns_query_read(struct slice message, struct dns_query *query);

/* `address` may be NULL. It is left out unless it is of the type that was asked for. */
void dns_answer_write(struct buffer *out, const struct dns_query *query, enum dns_code code,
                      const struct in6_addr *address);
