/* One program on one pin's target: a pinned link on a cgroup, or a tc filter on an interface. */
#pragma once

#include "agent/bpf/programs.h"
#include "agent/pin/pin.h"

/* Lists the hooks where the program that was raised would not go on enforcing if the agent died. */
void hooks_list_lost(const struct programs *programs, struct pin *pin, struct buffer *names);

/* Keeps a program that is the same as this agent's, or replaces it with no gap. */
int hook_attach(const struct programs *programs, struct pin *pin, enum hook hook);

void hook_detach(const struct programs *programs, struct pin *pin, enum hook hook);

/* The kernel patches its code, and waits for RCU, when a security hook gets its first link or loses
 * its last. Links on the cgroup above all sandboxes, held until exit, spare each sandbox that. */
void hooks_keep_warm(struct programs *programs, const char *sandbox_parent);
