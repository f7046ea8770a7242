/* A reload reads and compiles on a thread, since a large file takes longer than the gateway waits
 * for a heartbeat. The loop then swaps the policy in one step. */
#pragma once

#include "governor/governor.h"

/* The configuration in force, with the flags' overrides, compiled. */
int reload_read_policy(const struct layout *layout, const struct options *options,
                       struct policy **policy, struct error *error);

/* Waits for a reload that is under way, and fails its call. */
void reload_abandon(struct governor *governor);
