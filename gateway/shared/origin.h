/* Where connections come from, and what they have taken between them. An origin is a sandbox's
 * listener, or one address that reaches the shared listener. All threads share its counts. */
#pragma once

#include <stdatomic.h>

#include "common/config/config.h"

/* The connections of one operator, wherever they come from. */
struct share {
    atomic_size_t connections;
};

struct origin {
    atomic_size_t references;
    atomic_size_t connections, turned_away;
    atomic_size_t held_bytes, large_windows;
    bool is_host;         /* The shared listener's loopback, where callers cannot be told apart. */
    struct share *share;  /* Its operator's. NULL for the host. */
    struct slice sandbox; /* Empty on the shared listener. */
    char name[];
};

enum admission {
    ADMITTED,
    FULL_FOR_SANDBOX, /* These three get a refusal, and time to read it. */
    FULL_FOR_OPERATOR,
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
    bool is_shared; /* By several operators. */
};

/* The configured limits, lowered to what the descriptor limit can carry. */
struct connection_limits connection_limits_of(const struct config *config);

/* It lasts until shares_release(). The empty name stands for containers not yet known by a token.
 */
struct share *share_of(struct slice operator_name);
void shares_release(void);

/* Moves an admitted connection from one share, which may be NULL, into another if that has room. */
bool share_move(struct share *from, struct share *to, struct connection_limits limits);

struct origin *origin_new(const char *sandbox, struct share *share);
void origin_unref(struct origin *origin);

/* Counts a connection. Unless it is OVERRUN, it holds a reference until origin_leave(). */
enum admission origin_admit(struct origin *origin, struct connection_limits limits);
void origin_leave(struct origin *origin, struct share *share, enum admission admission);

size_t origin_connections_in_all(void);
