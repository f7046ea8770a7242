/* The pins that `tower pin` asks for. They are stored, and follow their target by its name. */
#pragma once

#include "agent/state/agent.h"

/* Makes or changes one. After a failure, all is as before. */
int pins_set(struct agent *agent, struct spec *spec, const char *actor, struct pin **pin,
             struct error *error);

/* `last` is how it looked. */
int pins_remove(struct agent *agent, struct spec *spec, const char *actor, json_t **last,
                struct error *error);

/* Adds those that are stored, and leaves raising them to pins_tend(). */
int pins_load(struct agent *agent, struct error *error);

/* Follows the target if it has gone or come back, and inspects the walls; see walls_inspect().
 * A transient pin may be freed. */
void pins_tend(struct agent *agent, struct pin *pin, bool renew);
