/* What one agent leaves to the next: what it raised, how far it has reported each counter, its
 * sandboxes, and the outbox. They share one file, so a drop is always either in the outbox or still
 * owed, wherever the agent dies. */
#pragma once

#include "agent/agent.h"

/* Call it after pins_load(). A damaged ledger is set aside; a newer one is an error. */
int ledger_load(struct agent *agent, struct error *error);

/* It survives the agent's death, but is not synced: this is on the path of `tower run`. */
void ledger_save(struct agent *agent);
