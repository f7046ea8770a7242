/* One visit to the database, on the writer's thread: hands over what changed on this host, and
 * brings back what changed anywhere. */
#pragma once

#include "governor/store/lane.h"
#include "governor/store/node.h"
#include "governor/store/store.h"

/* How far this host has read. Only exchanges touch it, and they run one at a time. */
struct replica {
    struct node self;
    bool joined;            /* The schema is current and `self.id` is known. */
    bool loaded;            /* This host's own counters have been read. */
    uint64_t revision;      /* Of the last record. */
    struct node_list peers; /* Each with the revision of its last counter. */
    struct sure_clock clock;
};

struct exchange {
    struct job job;
    struct replica *replica;

    struct buffer records_out, counters_out;
    char *report; /* Set for a heartbeat. */
    bool purge;
    bool join_only;

    struct buffer records_in, counters_in;
    bool stale; /* `records_out` was refused. */
    int64_t node_id;
    uint64_t sure_time;

    /* For the loop. */
    struct store *store;
    store_done_fn done;
    void *context;
};

struct exchange *exchange_new(struct replica *replica);
void exchange_free(struct exchange *exchange);
