/* The table `record`. Every write takes its revisions from one row, which it keeps locked until it
 * commits. So revisions appear in order, and "all above the last one seen" misses nothing. */
#pragma once

#include "governor/store/db.h"
#include "governor/store/store.h"

/* Lists of records pass between threads as bytes. */
void records_pack(struct buffer *packed, const struct record *record);
void records_report(struct slice packed, const struct store_watcher *watcher);

/* Each works within the open transaction. records_write() gives false, and writes nothing, if a
 * record's revision is stale. */
bool records_write(struct db *db, struct slice packed);
void records_read(struct db *db, uint64_t after_revision, uint64_t now, struct buffer *packed);
void records_purge(struct db *db, uint64_t now);

/* Until the transaction ends, no other host writes records or joins. */
void records_lock(struct db *db);

struct revisions {
    int64_t after, upto;
};

/* Adds those of another database's records whose keys are free here. Gives how many it offered.
 * It first removes those of an earlier attempt, `imported`, and then sets that to its own. */
size_t records_import(struct db *db, struct slice packed, struct revisions *imported);
