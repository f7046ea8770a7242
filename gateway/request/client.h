/* One connection from a runtime.
 *
 *   AWAITING a head ---> SERVING a request ---> FLUSHING its reply ---> AWAITING
 *                               |                       |
 *                           TUNNELLING -----------> DRAINING ---> closed
 *
 * A captured connection that is refused is SOUNDING before FLUSHING: only a client that turns out
 * to speak HTTP can read why. DRAINING has sent its FIN and discards what still arrives. Closing
 * with bytes unread would reset the connection, and the reset would overtake the reply. */
#pragma once

#include "gateway/io/stream.h"
#include "gateway/io/timer.h"
#include "gateway/request/site.h"

enum client_state {
    CLIENT_AWAITING,
    CLIENT_SERVING,
    CLIENT_TUNNELLING,
    CLIENT_SOUNDING,
    CLIENT_FLUSHING,
    CLIENT_DRAINING,
};

/* What a state machine on this connection says when it returns. */
enum step {
    STEP_WAIT,  /* Something will wake the task. */
    STEP_AGAIN, /* It has moved on: call it again. */
    STEP_KEEP,  /* Done. Send what is queued, then read the next request. */
    STEP_CLOSE, /* Done. Send what is queued, then close. */
    STEP_DROP,  /* Done. Close now. */
};

/* How often a pump goes round before the other connections get their turn. */
#define ROUNDS_PER_TURN 16

struct client {
    struct task task;
    struct timer timer; /* Belongs to whichever state it is in. */
    struct stream stream;
    struct origin *origin;
    struct connection_share *share;
    bool has_operator; /* `share` is its operator's. */
    enum admission admission;
    enum approach approach;
    struct site *site; /* NULL if each request names its own destination. */
    enum client_state state;
    bool closing;
    bool may_not_speak_http;
    bool challenged;  /* It has had its one 407 that is not recorded. */
    bool between;     /* A request is behind it, and no byte of the next has come. */
    size_t head_seen; /* For http_request_parse(). */
    struct request *request;
    struct tunnel *tunnel;
    atomic_size_t *load;
    LIST_ENTRY(client) entry;
};

static inline enum step client_yield(struct client *client)
{
    task_yield(&client->task);
    return STEP_WAIT;
}

/* Lowers `load` when it ends. */
void client_start(const struct arrival *arrival, atomic_size_t *load);

#define OPERATOR_IS_FULL                                                                           \
    "this operator has its share of the gateway's connections open; close some, or raise "         \
    "gateway.max_connections"

/* On the shared listener only a verdict tells whose a connection is. False if it has too many. */
bool client_join_operator(struct client *client, struct slice operator_name);

/* From then on this thread's connections end with their requests, and its tunnels once idle. */
void clients_stop(void);
bool clients_are_stopping(void);

void clients_close_all(void);
