/* A call that reads the log. It waits for what is queued to be stored, and is then answered on a
 * reader's lane from one moment of the database. Users share a lane, one inquiry of each at a time.
 */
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
    struct rpc_call *call; /* NULL if the governor itself asks. */
    struct lane *lane;
    answer_fn answer;

    /* Runs last, on the loop. On failure `job.error` is set. */
    void (*conclude)(struct inquiry *inquiry, int status);
    void *state; /* For those two. */

    TAILQ_ENTRY(inquiry) turn;
    bool in_lane;

    /* Copied for the thread. */
    struct filter filter;
    struct node self;
    struct checkpoint chain;
    bool has_checkpoint;

    json_t *result;
    int64_t relies_on; /* If retention removes this row meanwhile, it is answered again. */
    bool unfinished;   /* Set by `answer`, to go on after others have had a turn. */
};

/* Gives what a method's handler should. */
int inquiry_start(struct audit *audit, struct rpc_call *call, answer_fn answer);

/* Its two steps, for an inquiry with a state. `plan` has the members above `turn` and the filter.
 */
int inquiry_admit(struct audit *audit, struct rpc_call *call);
void inquiry_launch(struct audit *audit, const struct inquiry *plan);

/* Waits for those that are being answered, and fails the rest. */
void inquiries_stop(struct audit *audit);

/* The extents of the nodes that the filter admits, which point into `nodes`. Gives their count. */
size_t inquiry_extents(const struct inquiry *inquiry, struct db *db, struct node_list *nodes,
                       struct extent **extents);
