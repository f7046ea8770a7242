/* What the governor has not heard of yet: refusals, and the usage and outcomes of calls that went
 * on without it. One spool serves all threads, and all that is added is in its file at once.
 *
 * Like refusals fold into a count. A sandbox that has used its share of entries is still counted,
 * but without the details, so it can push out neither another's entries nor its own. */
#pragma once

#include "common/base/error.h"
#include "common/wire/frame.h"

#define SPOOL_ENTRIES_MAX 4096
#define SPOOL_ENTRIES_PER_SANDBOX 256

/* Takes up what an earlier gateway left at `path`. */
int spool_open(const char *path, struct error *error);
void spool_close(void);

void spool_add_refusal(const struct frame_request *request, enum refusal refusal, uint64_t time);
void spool_add_reports(struct slice frames); /* USAGE and OUTCOME, encoded. */

bool spool_is_empty(void);

/* Appends a HANDOVER, unless there is nothing to hand over or another thread is at it. The same one
 * comes again, also after a crash, until it has been stored. */
bool spool_begin_handover(struct buffer *out);
void spool_end_handover(bool stored);

/* Tells the journal at once. */
void spool_journal(const struct frame_request *request, enum refusal refusal);
