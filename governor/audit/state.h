/* The inside of the audit log, for this folder. */
#pragma once

#include "governor/audit/batch.h"
#include "governor/audit/fold.h"
#include "governor/audit/quota.h"
#include "governor/audit/running.h"
#include "governor/store/state.h"

#define APPEND_ID_MAX 64

struct audit {
    struct store *store;
    struct audit_config config; /* Without its `key_file`. */
    struct secret *key;
    char *checkpoint_path;

    struct checkpoint chain; /* As of the last commit; the file follows within a second. */
    struct running running;
    bool has_checkpoint;
    bool has_resumed_before;
    bool stopping;

    /* The writer: queue.c and resume.c. */
    struct signer *signer;
    struct summariser summariser;
    struct batch batches[2], *filling;
    struct batch outcomes; /* Never written itself: it gathers them for a later batch. */
    bool writing;
    bool resumed;               /* `chain` agrees with the database. */
    struct chain_link in_doubt; /* The head of a batch that failed, and may be stored even so. */
    struct error problem;       /* Of the last batch; empty if it was stored. */
    uint64_t commit_count;
    struct pending_change *change;      /* Between audit_change_begin() and its end. */
    char last_drops[APPEND_ID_MAX + 1]; /* The agent's last batch that is known to be stored. */
    json_t *unfinished;                 /* For audit_take_unfinished(). */
    struct alarm next_commit, next_fold;

    TAILQ_HEAD(, inquiry) users_inquiries; /* In the order of their turns. */

    struct folds folds;
    struct quota quota;

    /* NULL while the log is only read. */
    struct upkeep *upkeep;
    struct retention *retention;
};

static inline bool audit_is_failing(const struct audit *audit)
{
    return audit->problem.message[0] != '\0';
}

/* In place of audit_start(), for reading only. */
int audit_attach(struct audit *audit, struct error *error);

int queue_start(struct audit *audit, sd_event *loop, struct error *error);
void queue_stop(struct audit *audit);

/* Queues a row as it is, or with NULL only the entry's callback. */
void queue_row(struct audit *audit, const struct value *row, struct batch_entry entry);

/* The same for a refusal or a drop, which may be folded instead. */
void queue_foldable(struct audit *audit, const struct value *row, struct batch_entry entry);

void queue_outcome(struct audit *audit, const struct value *outcome);

/* Each puts what has been gathering into the next batch. */
void queue_outcomes(struct audit *audit);
void queue_folds(struct audit *audit);

/* Finds where the stored chain ends, then calls `done`. */
void resume_chain(struct audit *audit,
                  void (*done)(struct audit *audit, int status, const struct error *error));
