/* The gateway's connections. All frames of one read are decided together, their rows go to the log
 * in one transaction, and their verdicts back in one write. */
#pragma once

#include <sys/queue.h>

#include "governor/state/governor.h"

/* One connection. Each of the gateway's threads has its own, with its own ids. */
struct gateway_link {
    LIST_ENTRY(gateway_link) entry;
    struct governor *governor;
    struct hashmap leases; /* By id. */
    struct channel channel;
    sd_event_source *source;
    struct buffer in, out;
    struct handover *handover; /* While one is being stored. */
    bool reading, blocked;
};

/* Queues the frame. It is written before the loop next sleeps. */
void link_send(struct gateway_link *link, const struct frame *frame);

int verdict_server_new(struct governor *governor, struct verdict_server **server);

/* Each takes over what it is given. */
int verdict_server_listen(struct verdict_server *server, int fd);
int verdict_server_adopt(struct verdict_server *server, struct channel channel);

/* Judges every lease again, and ends those that no longer hold: now, on the next turn, or within a
 * heartbeat of a time on the wall clock. */
void verdict_server_review(struct verdict_server *server);
void verdict_server_review_soon(struct verdict_server *server);
void verdict_server_review_at(struct verdict_server *server, uint64_t when);

/* Looks at the calls that wait for room in a budget, on the next turn. Each heartbeat does too. */
void verdict_server_wake(struct verdict_server *server);

/* Whether a request of the sandbox still has a lease. */
bool verdict_server_serves(const struct verdict_server *server, struct slice sandbox);

/* {gateway_connections, leases} */
json_t *verdict_server_status(const struct verdict_server *server);

void verdict_server_disconnect(struct verdict_server *server);
void verdict_server_free(struct verdict_server *server);
