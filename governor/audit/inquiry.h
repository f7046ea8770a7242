/* A call that reads the log. It waits for what is queued to be stored, and is then answered on the
 * reader's lane from one moment of the database. */
#pragma once

#include "governor/audit/methods.h"
#include "governor/audit/scan.h"
#include "governor/audit/state.h"

struct inquiry;

/* Runs on the thread, within a transaction, and leaves its result in `inquiry->result`. It may
 * read `inquiry->call->params`. */
typedef void (*answer_fn)(struct inquiry *inquiry, struct db *db);

struct inquiry {
    struct job job;
    struct audit *audit;
    struct rpc_call *call;
    answer_fn answer;

    /* Copied for the thread. */
    struct filter filter;
    struct node self;
    struct checkpoint chain;
    bool has_checkpoint;

    json_t *result;
    int64_t relies_on; /* If retention removes this row meanwhile, it is answered again. */
};

/* Gives what a method's handler should. */
int inquiry_start(struct audit *audit, struct rpc_call *call, answer_fn answer);

/* The extents of the nodes that the filter admits, which point into `nodes`. Gives their count. */
size_t inquiry_extents(const struct inquiry *inquiry, struct db *db, struct node_list *nodes,
                       struct extent **extents);
