/* The agent's rounds: inspect every pin, collect drops, and deliver what waits. */
#pragma once

#include "agent/state/agent.h"

/* One round; see walls_inspect() for `renew`. */
void watch_inspect(struct agent *agent, bool renew);

/* Rounds five times a second, and at once when an awaited interface comes. */
int watch_start(struct agent *agent);
