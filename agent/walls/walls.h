/* Both kernel walls of a pin, kept as its spec says. */
#pragma once

#include "agent/state/agent.h"

/* Gives the id of the pin's cgroup, which it opens, or the index of its interface; 0 for none. */
int walls_locate(struct pin *pin, uint64_t *target, struct error *error);

/* For a target that may still exist but cannot be located: its walls stay, and count as broken. */
void walls_lose_sight(struct agent *agent, struct pin *pin, const struct error *cause);

/* Raises or updates both on `raised.target`, proves them, and sets the pin's state. One that fails
 * does not keep the other down. */
int walls_raise(struct agent *agent, struct pin *pin, struct error *error);

/* Repairs and records tampering, and tries again what has failed. With `renew`, it also brings
 * walls that are whole up to date. */
void walls_inspect(struct agent *agent, struct pin *pin, bool renew);

/* With `for_good` false, a bridge keeps the rules that wait for it by name. */
void walls_lower(struct agent *agent, struct pin *pin, bool for_good);

/* Marks the flows of the pin that lead to the gateway. */
void walls_find_gateway(const struct agent *agent, struct pin *pin);
