#include "agent/sandbox/doors.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "agent/host/cgroup.h"
#include "agent/host/netns.h"
#include "agent/sandbox/life.h"
#include "common/net/socket.h"
#include "common/wire/capture.h"

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value)) < 0 ? -errno : 0;
}

static int open_listener(struct pin *pin, struct error *error)
{
    struct sandbox *sandbox = pin->sandbox;
    struct stat found;

    sandbox->port = gateway_port_in_sandbox(&sandbox->agent->config->gateway);

    union socket_address address = sandbox_gateway(sandbox);
    AUTO(close) int fd = socket_listen_tcp(&address, "gateway.listen", error);
    if (fd < 0)
        return fd;
    if (set_option(fd, SOL_SOCKET, SO_MARK, GATEWAY_SOCKET_MARK) < 0 || fstat(fd, &found) < 0)
        return error_set(error, errno, "cannot mark the sandbox's listener: %m");
    sandbox->listener_inode = found.st_ino;
    return TAKE_FD(fd);
}

/* It belongs to the sandbox's cgroup, whose hook then hands the gateway each connection's note. */
static int open_capture(struct pin *pin, struct error *error)
{
    union socket_address anywhere = {.v6 = {AF_INET6, htons(CAPTURE_PORT)}};
    AUTO(close) int fd = cgroup_socket(pin->cgroup_fd, false, AF_INET6, SOCK_STREAM);
    int r = fd < 0 ? fd : set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);

    if (r == -EAFNOSUPPORT) {
        anywhere.any.sa_family = AF_INET;
        r = fd = cgroup_socket(pin->cgroup_fd, false, AF_INET, SOCK_STREAM);
    }
    if (r < 0 || set_option(fd, SOL_SOCKET, SO_MARK, GATEWAY_SOCKET_MARK) < 0 ||
        bind(fd, &anywhere.any, socket_address_len(&anywhere)) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_set(error, r < 0 ? -r : errno, "cannot listen for captured connections: %m");
    return TAKE_FD(fd);
}

/* Where a resolver asks even if it has no resolv.conf. */
static int open_resolver(struct pin *pin, struct error *error)
{
    union socket_address address = sandbox_gateway(pin->sandbox);

    address.v4.sin_port = htons(RESOLVER_PORT);
    return socket_bind_udp(&address, error);
}

static int open_stand_ins(struct pin *pin, struct error *error)
{
    int fd = memfd_create(pin->id.text, MFD_CLOEXEC);

    return fd < 0 ? error_set(error, errno, "cannot make room for stand-in addresses: %m") : fd;
}

int doors_open(struct pin *pin, struct error *error)
{
    static int (*const open_door[DOOR_COUNT])(struct pin *, struct error *) = {
        [DOOR_LISTENER] = open_listener,
        [DOOR_CAPTURE] = open_capture,
        [DOOR_RESOLVER] = open_resolver,
        [DOOR_STAND_INS] = open_stand_ins,
    };
    struct fd_list *doors = &pin->sandbox->doors;
    AUTO(netns_leave) int home = netns_enter(pin->sandbox->netns);

    if (home < 0)
        return error_set(error, -home, "cannot enter the sandbox's network namespace: %m");
    while (doors->count < DOOR_COUNT) {
        int fd = open_door[doors->count](pin, error);

        if (fd < 0)
            return fd;
        doors->fds[doors->count++] = fd;
    }
    return 0;
}
