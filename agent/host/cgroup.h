/* Cgroup v2 folders. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/cleanup.h"

/* Gives a descriptor, and the id that BPF and nftables know. -EMEDIUMTYPE for another folder. */
int cgroup_open(const char *folder, uint64_t *id);

/* False once it has been removed, even if another has taken its name. */
bool cgroup_exists(int cgroup_fd);

/* How far below the root of its mount it is. */
unsigned cgroup_depth(int cgroup_fd);

/* Calls `visit` for the cgroup and for all below it, the deepest first. */
void cgroup_walk(const char *folder, void (*visit)(const char *folder, uint64_t id, void *context),
                 void *context);

/* Whether the process is in it or below it. */
bool cgroup_holds(const char *folder, pid_t pid);

/* Kills every process in it and removes it. -EBUSY until they are gone: call again. */
int cgroup_destroy(const char *folder);

/* A socket that belongs to the cgroup, or with `below` to a passing child of it.
 * -EHOSTDOWN while it is frozen. */
int cgroup_socket(int cgroup_fd, bool below, int family, int type);
