/* Tells the governor what one call costs, as its figures arrive. docs/budgets.md has the rules. */
#pragma once

#include "gateway/links/lease.h"
#include "gateway/reading/reading.h"
#include "gateway/reply/meter.h"

struct bill {
    struct held_lease *lease;
    const struct frame_request *asked;
    struct forecast forecast;
    struct slice batch;          /* Its id, if the path has one. */
    struct token_counts charged; /* So far. */
};

void bill_update(struct bill *bill, const struct meter_reading *read);

/* Says what to charge for text that no figure covers yet, should the gateway die. */
void bill_note_progress(struct bill *bill, const struct meter_reading *read);

/* Charges the rest, with an estimate for what was not reported, if the provider took the call on.
 * `read` may be NULL. The lease's outcome must have been filled in. */
void bill_settle(struct bill *bill, const struct meter_reading *read);
