/* The way of drops and tampering from the kernel to the journal and the outbox. */
#pragma once

#include "agent/state/agent.h"

void report_all_drops(struct agent *agent);

/* Leaves nothing owed: for a pin whose counters are about to go. */
void report_last_drops(struct agent *agent, struct pin *pin);

/* `pin` is NULL for what all pins share. */
void report_tamper(struct agent *agent, const struct pin *pin, enum layer layer, const char *change,
                   bool repaired);
