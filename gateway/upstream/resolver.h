/* Resolves names with c-ares: /etc/hosts first, then DNS. Nothing is cached, and no search domain
 * is added, so the name that is resolved is exactly the name that was allowed. */
#pragma once

#include "common/net/address.h"
#include "common/wire/frame.h"
#include "gateway/io/loop.h"

struct address_list {
    union socket_address at[FRAME_ADDRESSES_MAX];
    size_t count;
};

struct lookup {
    struct task *owner; /* Woken when `done` turns true. */
    bool done;
    const char *failure; /* Static text; NULL if there are addresses. */
    uint16_t port;
    struct address_list found; /* The families take turns, IPv6 first (RFC 8305 section 4). */

    /* For resolver.c. */
    struct resolver *resolver;
    unsigned queries; /* That c-ares has yet to answer. */
    uint64_t patient_until;
    TAILQ_ENTRY(lookup) entry;
    char name[HOST_MAX + 1];
};

/* It may be done at once, as it always is for a literal address. */
struct lookup *lookup_start(const struct host *host, uint16_t port, struct task *owner);

/* At any time. Takes NULL. */
void lookup_free(struct lookup *lookup);

/* When the thread ends, after every lookup has been freed. */
void resolver_stop(void);
