/* Holds a sandbox's cgroup to the limits of its profile. The kernel keeps them and counts what hits
 * them, so a restarted agent has nothing to take over. */
#pragma once

#include "agent/state/agent.h"

/* Gives the controllers that this host has to the cgroups of all sandboxes. */
void limits_enable_controllers(const struct agent *agent);

/* Adds `memory_folder_size` and `warnings` to `reply`. */
int limits_apply(const struct agent *agent, const struct pin *pin, const struct profile *profile,
                 json_t *reply, struct error *error);

/* Appends a {limit, value} to `hit` for each limit that the cgroup has run into. */
void limits_list_hit(const char *folder, json_t *hit);
