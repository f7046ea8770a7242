/* Deleting rows, so that a reader who had yet to get them can tell. The table `trimmed` has the
 * newest row that each owner has lost. A row's owner is its operator, or without one its event. */
#pragma once

#include "governor/store/db.h"

#define OWNER_OF_ROW "coalesce(operator, event, '?')"

/* Each works within the open transaction. This one takes the rows' outcomes and gaps along. */
void removal_delete(struct db *db, int64_t node, int64_t first, int64_t last);

/* Once for all that a transaction has deleted up to `last`. */
void removal_note(struct db *db, int64_t node, struct slice owner, int64_t last);
void removal_forget_endings(struct db *db, int64_t node, int64_t last);
