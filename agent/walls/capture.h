/* Tells the kernel which addresses to capture for each pin: those that its operator's rules and
 * grants allow. Any other address stays a drop. A list that is out of date opens nothing, since the
 * gateway still asks about each connection. */
#pragma once

#include "agent/state/agent.h"

int capture_write(const struct agent *agent, const struct pin *pin, struct error *error);

/* For a new configuration. */
void captures_rewrite(const struct agent *agent);

/* Takes up the governor's list of granted addresses if it has changed, and watches for the next. */
void captures_follow_grants(struct agent *agent);
