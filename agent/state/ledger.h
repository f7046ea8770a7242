/* What one agent leaves to the next: what it raised, how far it has reported each counter, its
 * sandboxes, and the outbox. They share one file, so a drop is always either in the outbox or still
 * owed, wherever the agent dies. */
#pragma once

#include "agent/state/agent.h"

typedef struct pin *sandbox_restorer(struct agent *agent, const char *id, json_t *saved,
                                     bool same_boot);

/* Call it after pins_load(). A damaged ledger is set aside; a newer one is an error. */
int ledger_load(struct agent *agent, sandbox_restorer *restore, struct error *error);

/* It survives the agent's death, but is not synced: this is on the path of `tower run`. */
void ledger_save(struct agent *agent);
