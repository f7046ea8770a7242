#include "common/net/socket.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/base/memory.h"

#define STREAM (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

/* Calls bind() or connect(). A path too long for sun_path goes through its open folder. */
static int with_unix_address(int fd, const char *path, bool bind_it)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO(close) int folder = -1;
    size_t len = snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);

    if (len >= sizeof(address.sun_path)) {
        AUTO(free) char *for_folder = xstrdup(path);
        AUTO(free) char *for_name = xstrdup(path);

        folder = open(dirname(for_folder), O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0)
            return -errno;
        len = snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", folder,
                       basename(for_name));
        if (len >= sizeof(address.sun_path))
            return -ENAMETOOLONG;
    }

    const struct sockaddr *any = (const struct sockaddr *)&address;
    int r = bind_it ? bind(fd, any, sizeof(address)) : connect(fd, any, sizeof(address));
    return r < 0 ? -errno : 0;
}

int socket_connect_unix(const char *path)
{
    AUTO(close) int fd = socket(AF_UNIX, STREAM, 0);

    if (fd < 0)
        return -errno;

    int r = with_unix_address(fd, path, false);
    return r < 0 ? r : TAKE_FD(fd);
}

int socket_listen_unix(const char *path, mode_t mode, uid_t owner, struct error *error)
{
    AUTO(close) int other = socket_connect_unix(path);

    if (other >= 0 || other == -EAGAIN)
        return error_set(error, EADDRINUSE,
                         "another process already serves %s. Stop it first, with `tower down`.",
                         path);
    unlink(path);

    AUTO(close) int fd = socket(AF_UNIX, STREAM, 0);
    int r = fd < 0 ? -errno : with_unix_address(fd, path, true);

    /* The folder is a service's, so root follows no link in it. Nobody connects until listen(). */
    if (r == 0 && (fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW) < 0 ||
                   lchown(path, owner, -1) < 0 || listen(fd, SOMAXCONN) < 0))
        r = -errno;
    if (r < 0)
        return error_set(error, -r, "cannot listen on %s: %m", path);
    return TAKE_FD(fd);
}

int socket_listen_tcp(const union socket_address *address, const char *setting, struct error *error)
{
    AUTO(close) int fd = socket(address->any.sa_family, STREAM, 0);

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, &address->any, socket_address_len(address)) == 0 && listen(fd, SOMAXCONN) == 0)
        return TAKE_FD(fd);

    int number = errno;
    return error_set(error, number, "cannot listen on %s: %m. %s %s.",
                     socket_address_format(address).text,
                     number == EADDRINUSE ? "Stop the program that holds that port, or change"
                                          : "Put an address of this host in",
                     setting);
}

int socket_bind_udp(const union socket_address *address, struct error *error)
{
    AUTO(close)
    int fd = socket(address->any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || bind(fd, &address->any, socket_address_len(address)) < 0)
        return error_set(error, errno, "cannot take UDP at %s: %m",
                         socket_address_format(address).text);
    return TAKE_FD(fd);
}
