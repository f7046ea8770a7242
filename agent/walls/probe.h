/* Proof that a wall works: something is sent from behind it, and the wall must say that it stopped
 * it. No probe can leave the host, and none counts as a drop. */
#pragma once

#include "agent/bpf/programs.h"
#include "agent/pin/pin.h"

/* Proves both kernel walls, each by itself. -EHOSTDOWN while the cgroup is frozen or the interface
 * is down. It may correct the cgroup level in the pin's table. */
int probe_walls(const struct programs *programs, struct pin *pin, struct error *error);

/* Proves that the calling thread's network namespace has no route out. */
int probe_topology(struct error *error);
