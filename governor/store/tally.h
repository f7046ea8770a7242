/* The store's counters. Each host writes only its own share of a counter, as a total rather than an
 * increment. So hosts never wait for each other, and a repeated write is harmless. */
#pragma once

#include "governor/store/db.h"

/* In memory, on the event loop. Zeroed, it is empty. */
struct tally {
    struct hashmap counters;
    struct counter **changed;
    size_t changed_count;
};

void tally_add(struct tally *tally, struct slice key, int64_t amount, uint64_t expires);
int64_t tally_sum(const struct tally *tally, struct slice key);
void tally_each(const struct tally *tally, struct slice prefix,
                void (*visit)(void *context, struct slice key, int64_t sum), void *context);
void tally_forget_expired(struct tally *tally, uint64_t now);
void tally_release(struct tally *tally);

/* Packs this host's changed shares for tally_write(); tally_retry() takes them back if it fails. */
void tally_take_changes(struct tally *tally, struct buffer *packed);
void tally_retry(struct tally *tally, struct slice packed);

/* Takes in what tally_read() packed. Shares of `own_node` are from before a restart. */
void tally_merge(struct tally *tally, struct slice packed, int64_t own_node);

/* In the database, within the open transaction. */
void tally_write(struct db *db, int64_t node, struct slice packed);
void tally_read(struct db *db, int64_t node, int64_t after_revision, uint64_t now,
                struct buffer *packed);
void tally_purge(struct db *db, int64_t node, uint64_t now);
