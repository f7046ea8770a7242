/* The end of a run. Its keeper and the agent both tell of it, in either order, and the agent goes
 * on until it is answered. A run that the agent no longer knows ends without being told.
 *
 *   its tokens are barred
 *   the revocations, the end of its record and its row are stored     `sandbox.end` is answered
 *   its last requests end, and the report is read                     `run.end` is answered
 *
 * Whatever fails or crashes on the way, the next attempt finds all of that or none. */
#pragma once

#include "governor/state/governor.h"

/* Gives what a method's handler should. */
int ending_join(struct rpc_call *call, const char *sandbox, bool wants_report);

/* Takes note of the sandboxes that the agent has reported. */
void endings_notice_lost(struct governor *governor, const json_t *sandboxes);

/* For `governor->settling`, and once more when the governor is stopping. */
void endings_settle(void *governor);
