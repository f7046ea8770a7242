#include "common/net/accept.h"

#include "common/base/clock.h"

#define PAUSE (100 * MSEC)

int accept_paced(sd_event_source *source, int listening, union socket_address *peer)
{
    socklen_t len = sizeof(*peer);
    int fd = accept4(listening, peer ? &peer->any : NULL, peer ? &len : NULL,
                     SOCK_CLOEXEC | SOCK_NONBLOCK);
    int r = fd < 0 ? -errno : fd;

    if (r == -EMFILE || r == -ENFILE)
        sd_event_source_set_ratelimit(source, PAUSE, 1);
    else
        sd_event_source_set_ratelimit(source, 0, 0);
    return r;
}
