/* Where connections come from, and what they have taken between them. An origin is a sandbox's
 * listener, or one address that reaches the shared listener. All threads share its counts. */
#pragma once

#include <stdatomic.h>

#include "common/config/config.h"
#include "gateway/shared/stand_ins.h"

/* The connections of one operator, wherever they come from. */
struct connection_share {
    atomic_size_t connections;
    char operator_name[];
};

struct origin {
    atomic_size_t references;
    atomic_size_t connections, turned_away;
    atomic_size_t held_bytes, large_windows, queries;
    bool is_host; /* The shared listener's loopback, where callers cannot be told apart. */
    struct connection_share *share; /* Its operator's. NULL for the host. */
    struct slice sandbox;           /* Empty on the shared listener. */
    struct slice link;              /* A pinned container's address; else empty. */

    /* Where connections are captured. */
    struct stand_ins *stand_ins;
    int resolver; /* The socket on which its queries come, or -1. */

    char name[];
};

/* Whether the governor knows whose it is without a token. */
static inline bool origin_is_identified(const struct origin *origin)
{
    return origin->sandbox.len || origin->link.len;
}

enum admission {
    ADMITTED,
    FULL_FOR_SANDBOX, /* These three get a refusal, and time to read it. */
    FULL_FOR_OPERATOR,
    FULL_FOR_ALL,
    OVERRUN, /* Too many are being refused already: one write, and close. */
};

/* How a connection came. */
enum approach {
    APPROACH_DIRECT,
    APPROACH_SOCKET,   /* By way of a run's UNIX socket, where HTTP stands for HTTPS. */
    APPROACH_CAPTURED, /* In a sandbox, with a note to be asked for. */
    APPROACH_LINK,     /* From a container. If it was captured, its SYN has the note. */
};

/* A connection that has been accepted, and is on its way to a worker. */
struct arrival {
    int fd;
    struct origin *origin;
    enum admission admission;
    enum approach approach;
};

struct connection_limits {
    size_t in_all, per_sandbox;
    bool is_shared; /* By several operators. */
};

/* The configured limits, lowered to what the descriptor limit can carry. */
struct connection_limits connection_limits_of(const struct config *config);

/* It lasts until shares_release(). The empty name stands for containers not yet known by a token.
 */
struct connection_share *share_of(struct slice operator_name);
void shares_release(void);

/* Moves an admitted connection from one share, which may be NULL, into another if that has room. */
bool share_move(struct connection_share *from, struct connection_share *to,
                struct connection_limits limits);

struct origin *origin_new(const char *sandbox, struct connection_share *share);
struct origin *origin_new_link(const char *address, struct connection_share *share);
void origin_unref(struct origin *origin);

/* Counts a connection. Unless it is OVERRUN, it holds a reference until origin_leave(). */
enum admission origin_admit(struct origin *origin, struct connection_limits limits);
void origin_leave(struct origin *origin, struct connection_share *share, enum admission admission);

size_t origin_connections_in_all(void);
