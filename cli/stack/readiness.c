#include "cli/stack/readiness.h"

#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/ipc/rpc.h"
#include "common/net/socket.h"

#define RETRY_INTERVAL (100 * MSEC)

/* The governor answers before its database does, but can store nothing until then. */
static bool is_ready(const struct layout *layout, enum service service)
{
    AUTO(json_decref) json_t *status = NULL;
    struct error ignored;

    return rpc_call_once(layout, service, "status", NULL, &status, &ignored) == 0 &&
           !json_is_false(json_object_get(json_object_get(status, "audit"), "writable"));
}

bool readiness_await(const struct layout *layout, enum service service, uint64_t limit)
{
    uint64_t deadline = clock_monotonic() + limit;

    while (!is_ready(layout, service)) {
        if (clock_monotonic() >= deadline)
            return false;
        usleep(RETRY_INTERVAL);
    }
    return true;
}

bool readiness_on_host(const struct layout *layout, enum service service)
{
    AUTO(close) int fd = socket_connect_unix(layout->socket_of[service]);
    struct stat ours, theirs;
    struct ucred server;

    if (fd < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){sizeof(server)}) < 0)
        return false;

    AUTO(free) char *path = xasprintf("/proc/%d/ns/pid", server.pid);
    return stat(path, &theirs) == 0 && stat("/proc/self/ns/pid", &ours) == 0 &&
           theirs.st_ino == ours.st_ino;
}
