/* How far a reader has got in one node's log, and what it may have missed since. A cursor has one
 * for each node. A user's depends on that user's own rows alone, but for steps of a block. */
#pragma once

#include "governor/audit/scan.h"

struct bookmark {
    int64_t seq;
    int64_t mark;    /* The start of that row's MAC, or 0. */
    int64_t trimmed; /* A sum over what the reader's operators have lost above `seq`. */
    int64_t ended;   /* In the table `ended`; -1 unless the reader follows. */
};

/* False if it is none. */
bool bookmark_parse(const json_t *json, struct bookmark *bookmark);

/* Each of these works within the open transaction. */
json_t *bookmark_make(struct db *db, int64_t node, const struct filter *filter, int64_t seq,
                      int64_t ended);

/* Why the reader has missed rows or outcomes, or NULL. Sets back a bookmark that lies past the end.
 */
const char *bookmark_check(struct db *db, struct extent extent, int64_t anchor,
                           const struct filter *filter, struct bookmark *bookmark);

/* Appends to `rows` the rows up to the bookmark that have got their outcomes since, and moves its
 * `ended` on. True if there are more. */
bool bookmark_read_endings(struct db *db, struct extent extent, const struct filter *filter,
                           struct bookmark *bookmark, json_t *rows);
