/* Takes the rows of changes to the governor, when the command that made them did not: because it
 * was killed, or the governor was away. They wait as intents, or in the vault. */
#pragma once

#include "agent/state/agent.h"

/* Starts a round, if one is due. */
void admin_rows_deliver(struct agent *agent);
