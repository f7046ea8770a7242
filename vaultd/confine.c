#include "vaultd/confine.h"

#include <ifaddrs.h>
#include <malloc.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "common/log.h"
#include "common/memory.h"

#define LOCKED_HEAP (4 << 20)
#define LOCKED_STACK (96 << 10)

DEFINE_AUTO(struct ifaddrs *, freeifaddrs)

int confine_network(struct error *error)
{
    AUTO(freeifaddrs) struct ifaddrs *interfaces = NULL;

    if (unshare(CLONE_NEWNET) == 0)
        return 0;
    if (getifaddrs(&interfaces) < 0)
        return error_set(error, errno, "cannot leave the network, nor list its interfaces: %m");

    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
        if (each->ifa_flags & IFF_UP && !(each->ifa_flags & IFF_LOOPBACK))
            return error_set(error, EPERM,
                             "vaultd must have no network, but it has %s and may not leave it. "
                             "Start it as root, or in a container with `network_mode: none`.",
                             each->ifa_name);
    return 0;
}

/* Grows the heap once and never gives it back, so that later allocations come from this range. */
static int lock_heap(void)
{
    mallopt(M_MMAP_THRESHOLD, 2 * LOCKED_HEAP);
    mallopt(M_TRIM_THRESHOLD, -1);

    AUTO(free) char *range = xmalloc(LOCKED_HEAP);
    return mlock2(range, LOCKED_HEAP, MLOCK_ONFAULT);
}

static int lock_stack(void)
{
    return mlock2((char *)__builtin_frame_address(0) - LOCKED_STACK, LOCKED_STACK, MLOCK_ONFAULT);
}

void confine_memory(void)
{
    static const struct rlimit unlimited = {RLIM_INFINITY, RLIM_INFINITY};

    /* Under a limit, mlockall() would turn every allocation beyond it into a failure. */
    if (setrlimit(RLIMIT_MEMLOCK, &unlimited) == 0 &&
        mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0)
        return;
    if (lock_stack() < 0 || lock_heap() < 0)
        log_warning("requests may reach swap, since memory cannot be locked (%s); raise "
                    "`ulimit -l` to 8192",
                    strerror(errno));
}
