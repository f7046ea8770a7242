/* What a run takes over from the process that asked for it, as a child of that process would: its
 * view of the files, its limits, and for the guard its network. All of it is the kernel's word, and
 * none the caller's. */
#pragma once

#include <sched.h>
#include <sys/resource.h>

#include "common/base/error.h"
#include "common/host/caller.h"

struct caller_origin {
    int mounts, root, network;
    struct rlimit limits[RLIM_NLIMITS];
    int nice, io_priority;
    cpu_set_t cpus;
};

/* Release it whether or not this succeeds. */
int origin_read(struct caller_origin *origin, const struct caller *caller, struct error *error);

/* Enters the caller's mount namespace and root. Each gives -1 and sets errno on failure. */
int origin_enter(const struct caller_origin *origin);
int origin_take_limits(const struct caller_origin *origin);

void origin_release(struct caller_origin *origin);

static inline void auto_origin_release(struct caller_origin *origin)
{
    origin_release(origin);
}
