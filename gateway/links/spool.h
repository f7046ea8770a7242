/* Refusals that the governor has not heard of yet. One spool serves all threads.
 *
 * Like refusals fold into a count. A sandbox that has used its share of entries is still counted,
 * but without the details, so it can push out neither another's entries nor its own. */
#pragma once

#include "common/frame.h"

#define SPOOL_ENTRIES_MAX 4096
#define SPOOL_ENTRIES_PER_SANDBOX 256

void spool_add(const struct frame_request *request, enum refusal refusal);

/* The same in two steps, for a refusal that may turn out to need no spooling. */
void spool_encode(struct buffer *out, const struct frame_request *request, enum refusal refusal);
int spool_add_encoded(struct slice frames); /* Fails as frame_decode() does. */

bool spool_is_empty(void);

/* Appends a REFUSED frame for each entry, oldest first, and empties the spool. */
void spool_drain(struct buffer *out);

/* Tells the journal at once. */
void spool_journal(const struct frame_request *request, enum refusal refusal);
