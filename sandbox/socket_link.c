#include "sandbox/socket_link.h"

#include <sys/un.h>

#include "common/ipc/packet.h"
#include "common/wire/command_link.h"

static void answer(int link, int fd)
{
    int number = fd < 0 ? errno : 0;

    packet_send(link, &number, sizeof(number), fd < 0 ? NULL : FD_LIST(fd));
}

void socket_link_open(int link)
{
    const struct sockaddr_un address = {AF_UNIX, SANDBOX_GATEWAY_SOCKET};
    AUTO(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && (bind(fd, &address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0))
        auto_close(&fd);
    answer(link, fd);
}

void socket_link_serve(int *link)
{
    int family;

    if (packet_receive(*link, &family, sizeof(family), NULL) < 0)
        return auto_close(link);

    AUTO(close)
    int fd = socket(family == AF_INET ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    answer(*link, fd);
}
