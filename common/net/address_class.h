/* Whether an address may be dialled on a runtime's behalf. */
#pragma once

#include <netinet/in.h>

/* From the least to the most restricted. */
enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,   /* Only where the configuration says `private: true`. */
    ADDRESS_FORBIDDEN, /* Never: link-local, cloud metadata, and what names no single host. */
};

/* IPv4 is passed v4-mapped, with the family AF_INET. The same bytes with AF_INET6 are an IPv6
 * address in disguise, and never public. */
enum address_class address_classify(const struct in6_addr *address, int family);
