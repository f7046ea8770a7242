/* Keeps the log within `max_age` and `max_size`. One thing at a time, and its row comes first:
 *
 *   survey -+- too old --> its row -> upkeep moves the checkpoint's anchor -> delete up to there
 *           +- too big --> census -> a row for each owner who loses -> plan a block, write it, ...
 *
 * Reading is on the keeper's lane. Writing is on the writer's, in turns with the batches. */
#pragma once

#include "governor/audit/audit.h"
#include "governor/audit/chain.h"

struct retention;

/* Sets `audit->retention`. */
int retention_start(struct audit *audit, sd_event *loop, struct error *error);

/* It starts nothing after retention_stop(), and may be freed once the lanes are drained. These take
 * NULL. */
void retention_stop(struct retention *retention);
void retention_free(struct retention *retention);

/* Where the checkpoint should have the chain start. */
struct chain_link retention_anchor(const struct retention *retention);

/* Why its last attempt failed; empty if it did not. */
const char *retention_problem(const struct retention *retention);
