#include "agent/host/netns.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>

#include "common/base/log.h"

int netns_open(void)
{
    int fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

int netns_enter(int netns_fd)
{
    AUTO(close) int home = netns_open();

    return home >= 0 && setns(netns_fd, CLONE_NEWNET) < 0 ? -errno : TAKE_FD(home);
}

int netns_enter_new(void)
{
    AUTO(close) int home = netns_open();

    return home >= 0 && unshare(CLONE_NEWNET) < 0 ? -errno : TAKE_FD(home);
}

void auto_netns_leave(int *home)
{
    /* An agent that stayed would raise the host's walls in the wrong place. */
    if (*home >= 0 && setns(*home, CLONE_NEWNET) < 0) {
        log_error("cannot return to the host's network namespace: %m");
        abort();
    }
    auto_close(home);
}

int netns_cookie(uint64_t *cookie)
{
    AUTO(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    socklen_t len = sizeof(*cookie);

    return fd < 0 || getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, cookie, &len) < 0 ? -errno : 0;
}
