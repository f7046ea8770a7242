/* The guard lives outside the run's limits, and remembers each folder that the run makes. So it has
 * a limit of its own, at which the run is ended. */
#pragma once

/* Cheap enough for every turn. What the guard holds when the command starts is not counted. */
void budget_check(void);
