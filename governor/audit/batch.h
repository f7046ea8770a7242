/* Rows and outcomes that go into the database in one transaction. */
#pragma once

#include "governor/audit/audit.h"
#include "governor/audit/checkpoint.h"
#include "governor/audit/summary.h"
#include "governor/store/lane.h"

struct pending_change {
    struct audit *audit;
    struct buffer records; /* From records_pack(). */
    char *slot, *id;
    int status; /* Set by the writing: 0, -EALREADY or -ESTALE. */
    store_done_fn done;
    void *context;
};

/* Someone who hears of the batch's fate, and usually a row. */
struct batch_entry {
    size_t row_len; /* 0 without a row. */
    bool awaits_outcome;
    struct pending_change *change; /* That the row is part of, or NULL. */
    audit_stored_fn stored;
    void *context;
};

struct batch {
    struct job job;
    struct audit *audit;

    struct buffer rows, outcomes; /* Their fields, from values_encode(). */
    struct buffer outcome_seqs;   /* In the form of a checkpoint's `open`. */
    struct batch_entry *entries;
    size_t entry_count, entry_capacity;
    struct pending_change **changes;
    size_t change_count;
    bool flush;

    /* Set for the writing. */
    struct signer *signer;
    struct summariser *summariser;
    int64_t node;
    const struct checkpoint *before;

    struct chain_link head; /* The last row, even if the transaction then failed. */
    bool in_doubt;          /* It has failed, and may be stored even so. */
};

static inline bool entry_is_written(const struct batch_entry *entry)
{
    return entry->row_len && !(entry->change && entry->change->status);
}

void batch_add_row(struct batch *batch, const struct value *row, struct batch_entry entry);
void batch_add_outcome(struct batch *batch, const struct value *outcome);
void batch_move_outcomes(struct batch *to, struct batch *from);
bool batch_has_data(const struct batch *batch);

/* The work of its job. */
int batch_write(struct job *job, struct db *db);

/* Empties it, and keeps a modest amount of memory for the next use. */
void batch_reset(struct batch *batch);
void batch_release(struct batch *batch);
