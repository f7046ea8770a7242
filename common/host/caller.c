#include "common/host/caller.h"

#include <sys/socket.h>

#include "common/base/memory.h"

int caller_read(int fd, struct caller *caller)
{
    struct ucred ids;
    socklen_t size = 0;

    /* With no room, SO_PEERGROUPS says how much it needs. */
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &ids, &(socklen_t){sizeof(ids)}) < 0 ||
        (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE))
        return -errno;

    AUTO(free) gid_t *groups = xmalloc(size + 1);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return -errno;
    *caller = (struct caller){ids.pid, ids.uid, ids.gid, TAKE_PTR(groups), size / sizeof(gid_t)};
    return 0;
}

void caller_self(struct caller *caller)
{
    int count = getgroups(0, NULL);
    gid_t *groups = xcalloc(count + 1, sizeof(*groups));

    count = getgroups(count, groups);
    *caller = (struct caller){getpid(), geteuid(), getegid(), groups, count < 0 ? 0 : count};
}

void caller_release(struct caller *caller)
{
    free(TAKE_PTR(caller->groups));
    caller->group_count = 0;
}

/* connect() makes both ends of a UNIX connection, so the accepted end too belongs to the caller's
 * cgroup, and meets that cgroup's BPF programs. */
bool caller_is_confined(int fd)
{
    return getsockopt(fd, SOL_SOCKET, CONFINED_SOCKET_OPTION, NULL, &(socklen_t){0}) == 0 ||
           errno != ENOPROTOOPT;
}
