/* Keeps a flood of refusals or drops from filling the log, and loses no count in doing so.
 *
 * The first few of a kind get a row each. The rest are counted, and folds_flush() makes one row of
 * the count, less and less often while the flood lasts. Every such row is paid from its sender's
 * allowance. A sender that has spent it, say on a new host name each time, is counted by reason
 * alone, with `folded: true`. */
#pragma once

#include "governor/audit/quota.h"

#define FOLD_AFTER 10

/* Zeroed but for its allowance, it is empty. Times are monotonic. */
struct folds {
    struct allowance allowance;
    struct hashmap kinds, senders;
};

/* True if the row was counted, and so needs no row of its own. */
bool folds_offer(struct folds *folds, const struct value *row, uint64_t now);

/* Counts a row in any case: one that could not be stored. */
void folds_keep(struct folds *folds, const struct value *row, uint64_t now);

typedef void (*fold_emit_fn)(void *context, const struct value *row);

enum fold_choice { FOLDS_DUE, FOLDS_ALL };

void folds_flush(struct folds *folds, enum fold_choice choice, uint64_t now, fold_emit_fn emit,
                 void *context);

/* One count only, and free of charge: to find out whether the store takes rows again. */
void folds_flush_one(struct folds *folds, fold_emit_fn emit, void *context);

bool folds_are_empty(const struct folds *folds);
void folds_release(struct folds *folds);
