/* What each sandbox was refused, for the summary at the end of `tower run`. The log is the record:
 * this is bounded, and starts afresh with the governor. */
#pragma once

#include "common/frame.h"
#include "common/hashmap.h"
#include "common/text.h"

#define TALLY_KINDS_MAX 100

/* Zeroed, it is empty. */
struct tallies {
    struct hashmap by_sandbox;
};

/* Does nothing for a request on the shared listener. */
void tallies_add(struct tallies *tallies, const struct frame_request *request, enum refusal refusal,
                 uint64_t count, uint64_t now);

/* Forgets the sandbox, and gives {refusals: [...], unlisted}. */
json_t *tallies_take(struct tallies *tallies, const char *sandbox);

/* Forgets sandboxes whose end was never reported. */
void tallies_prune(struct tallies *tallies, uint64_t now);
void tallies_release(struct tallies *tallies);
