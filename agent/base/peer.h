/* Calls to another service that never block the agent. They go out one at a time, in order. */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "common/base/text.h"
#include "common/ipc/channel.h"

/* `status` is 0 with a `result`, -EREMOTEIO for the service's refusal, or another errno. */
struct peer_answer {
    int status;
    json_t *result;
    struct error error;
};
typedef void peer_callback(const struct peer_answer *answer, void *context);

struct peer {
    sd_event *loop;
    const char *path;
    struct channel channel;
    sd_event_source *io, *deadline;
    struct buffer in, out;
    STAILQ_HEAD(, peer_call) calls;
};

void peer_init(struct peer *peer, sd_event *loop, const char *path);

static inline bool peer_is_connected(const struct peer *peer)
{
    return peer->io != NULL;
}

/* Connects if need be. Takes over `params`, and sends copies of `fds`. If it gives 0, `done` is
 * called later, once. Either of those may be NULL. */
int peer_call(struct peer *peer, const char *method, json_t *params, const struct fd_list *fds,
              peer_callback *done, void *context);

/* Hangs up, and fails the calls that wait. */
void peer_close(struct peer *peer, int status);
