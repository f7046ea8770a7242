/* Where connections come from, and what they have taken between them. An origin is a sandbox's
 * listener, or one address that reaches the shared listener. All threads share its counts. */
#pragma once

#include <stdatomic.h>

#include "common/config/gateway.h"

struct origin {
    atomic_size_t references;
    atomic_size_t connections, turned_away;
    atomic_size_t held_bytes, large_windows;
    bool is_host;         /* The shared listener's loopback, where callers cannot be told apart. */
    struct slice sandbox; /* Empty on the shared listener. */
    char name[];
};

enum admission {
    ADMITTED,
    FULL_FOR_SANDBOX, /* These two get a refusal, and time to read it. */
    FULL_FOR_ALL,
    OVERRUN, /* Too many are being refused already: one write, and close. */
};

/* A connection that has been accepted, and is on its way to a worker. */
struct arrival {
    int fd;
    struct origin *origin;
    enum admission admission;
};

struct connection_limits {
    size_t in_all, per_sandbox;
};

/* The configured limits, lowered to what the descriptor limit can carry. */
struct connection_limits connection_limits_of(const struct gateway_config *config);

struct origin *origin_new(const char *sandbox);
void origin_unref(struct origin *origin);

/* Counts a connection. Unless it is OVERRUN, it holds a reference until origin_leave(). */
enum admission origin_admit(struct origin *origin, struct connection_limits limits);
void origin_leave(struct origin *origin, enum admission admission);

size_t origin_connections_in_all(void);
