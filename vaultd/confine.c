#include "vaultd/confine.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <malloc.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/keys/root.h"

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

void adopt_restored_database(const struct layout *layout)
{
    AUTO(free) char *path = vault_database_path(layout);
    AUTO(close) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    /* A second link could be one that vaultd's user made to another of root's files. */
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != 0 || status.st_nlink != 1)
        return;
    if (fchmod(fd, 0600) < 0 ||
        fchown(fd, service_uid(SERVICE_VAULTD), service_gid(SERVICE_VAULTD)) < 0)
        log_warning("cannot give %s to vaultd's user: %s", path, strerror(errno));
}
