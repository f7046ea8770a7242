/* Rows and outcomes that go into the database in one transaction. */
#pragma once

#include "governor/audit/audit.h"
#include "governor/audit/checkpoint.h"
#include "governor/audit/summary.h"
#include "governor/store/lane.h"

#define APPEND_ID_MAX 64

/* Someone who hears of the batch's fate, and usually a row. */
struct entry {
    size_t row_len; /* 0 without a row. */
    bool ours;      /* Nobody else would bring the row again if the batch failed. */
    audit_stored_fn stored;
    void *context;
};

struct batch {
    struct job job;
    struct audit *audit;

    struct buffer rows, outcomes; /* Their fields, from values_encode(). */
    struct buffer outcome_seqs;   /* In the form of a checkpoint's `open`. */
    struct entry *entries;
    size_t entry_count, entry_capacity;
    char append_id[APPEND_ID_MAX + 1]; /* Of an `audit.append` among the rows. */

    /* Set for the writing. */
    struct signer *signer;
    struct summariser *summariser;
    int64_t node;
    const struct checkpoint *before;
    bool flush;

    struct link head; /* The last row, even if the transaction then failed. */
};

void batch_add_row(struct batch *batch, const struct value *row, struct entry entry);
void batch_add_outcome(struct batch *batch, const struct value *outcome);
void batch_move_outcomes(struct batch *to, struct batch *from);
bool batch_has_data(const struct batch *batch);

/* The work of its job. */
int batch_write(struct job *job, struct db *db);

/* Empties it, and keeps a modest amount of memory for the next use. */
void batch_reset(struct batch *batch);
void batch_release(struct batch *batch);
