/* Connections to upstream, and each thread's pool of idle ones. */
#pragma once

#include "gateway/io/stream.h"
#include "gateway/io/timer.h"

/* Connections with the same key went through the same checks, and can stand in for each other. */
struct pool_key {
    uint64_t serial; /* Of the route, or of the snapshot for a host that has none. */
    uint16_t port;
    bool may_be_private, tls;
};

struct connection {
    struct stream stream;
    struct pool_key key;
    union socket_address peer;
    bool reused;

    /* While it is idle. */
    struct task task;
    struct timer timer;
    TAILQ_ENTRY(connection) entry;

    char host[];
};

struct connection *connection_new(struct pool_key key, const char *host);

/* Takes NULL. */
void connection_free(struct connection *connection);

/* For one whose last exchange ended cleanly. It is closed as soon as its peer stirs. */
void connection_park(struct connection *connection);

/* The one that was parked last, or NULL. `peer` may be NULL for any address. */
struct connection *connection_reuse(struct pool_key key, const char *host,
                                    const union socket_address *peer, struct task *owner);

/* Asks the kernel, which may know of a close that the loop has yet to hear of. */
bool connection_is_quiet(struct connection *connection);

void connections_close_idle(void);
