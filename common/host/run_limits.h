/* The memory, processes and CPU time that one run or container may use, and whether this host's
 * cgroup v2 can hold it to that. docs/sandbox.md is the reference. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

enum run_limit { LIMIT_MEMORY, LIMIT_PROCESSES, LIMIT_CPUS, LIMIT_COUNT };

/* CPU time is counted in microseconds of each period, as the kernel does. */
#define CPU_PERIOD 100000

/* The format of a warning, from a profile's name, a limit's name and the cause. */
#define LIMIT_NOT_APPLIED "profiles.%s.limits.%s is not applied: %s"

/* Bytes, processes and CPU time. 0: not set. */
struct run_limits {
    uint64_t of[LIMIT_COUNT];
};

/* Its key in a profile's `limits`, and the controller that enforces it. */
const char *run_limit_name(enum run_limit limit);
const char *run_limit_controller(enum run_limit limit);

/* Fills in the defaults, for a run whose cgroup will be a child of `parent`. */
struct run_limits run_limits_resolve(const struct run_limits *named, const char *parent);

/* The size of each memory-backed folder. */
uint64_t run_limits_folder_size(const struct run_limits *resolved);

/* Whether the children of the hierarchy's root have the controller, or Tower may give it to them.
 * The error says why not. */
int run_limit_check_host(enum run_limit limit, const char *hierarchy, struct error *error);
