/* One program on one pin's target: a pinned link on a cgroup, or a tc filter on an interface. */
#pragma once

#include "agent/pin.h"

/* The id of the program that would go on enforcing there if the agent died, or 0. */
uint32_t hook_attached(const struct programs *programs, const struct pin *pin, enum hook hook);

/* Keeps a program that is the same as this agent's, or replaces it with no gap. */
int hook_attach(const struct programs *programs, struct pin *pin, enum hook hook);

void hook_detach(const struct programs *programs, struct pin *pin, enum hook hook);
