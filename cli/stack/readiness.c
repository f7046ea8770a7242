#include "cli/stack/readiness.h"

#include <sys/stat.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/rpc.h"
#include "common/socket.h"

#define RETRY_INTERVAL (100 * MSEC)

bool readiness_check(const struct layout *layout, enum service service)
{
    struct error ignored;

    return rpc_call_once(layout, service, "status", NULL, NULL, &ignored) == 0;
}

int readiness_await(const struct layout *layout, enum service service, uint64_t limit,
                    struct error *error)
{
    uint64_t deadline = clock_monotonic() + limit;

    while (!readiness_check(layout, service)) {
        if (clock_monotonic() > deadline)
            return error_set(error, ETIMEDOUT,
                             "%s did not answer within %s. `tower stack compose logs` has the "
                             "reason.",
                             service_program(service), clock_format_duration(limit).text);
        usleep(RETRY_INTERVAL);
    }
    return 0;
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
