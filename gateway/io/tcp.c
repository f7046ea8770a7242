#include "gateway/io/tcp.h"

#include <linux/sock_diag.h>
#include <netinet/tcp.h>

/* Each of these is an improvement and none a need, so a failure is passed over. */
static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value));
}

void tcp_tune(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 60);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

int tcp_connect(const union socket_address *address)
{
    AUTO(close)
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    tcp_tune(fd);
    if (connect(fd, &address->any, socket_address_len(address)) < 0 && errno != EINPROGRESS)
        return -errno;
    return TAKE_FD(fd);
}

int tcp_failure(int fd)
{
    int number = 0;
    socklen_t len = sizeof(number);

    getsockopt(fd, SOL_SOCKET, SO_ERROR, &number, &len);
    return number ? -number : -ECONNRESET;
}

void tcp_give_up_after(int fd, uint64_t delay)
{
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, (int)(delay / MSEC));
}

/* The kernel counts its bookkeeping too, for which socket(7) allows half. */
size_t tcp_send_room(int fd)
{
    uint32_t memory[SK_MEMINFO_VARS] = {0};

    getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof(memory)});

    uint32_t limit = memory[SK_MEMINFO_SNDBUF], queued = memory[SK_MEMINFO_WMEM_QUEUED];
    return limit > queued ? (limit - queued) / 2 : 0;
}

void tcp_wake_at(int fd, int bytes)
{
    set_option(fd, SOL_SOCKET, SO_RCVLOWAT, bytes);
}
