#include "agent/base/peer.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/net/socket.h"

#define TIMEOUT (5 * SECOND)
#define MAX_REPLY ((size_t)16 << 20)

struct peer_call {
    STAILQ_ENTRY(peer_call) next;
    json_t *request; /* NULL once it is on its way. */
    struct fd_list fds;
    peer_callback *done;
    void *context;
};

void peer_init(struct peer *peer, sd_event *loop, const char *path)
{
    *peer = (struct peer){.loop = loop, .path = path, .channel = CHANNEL_CLOSED};
    STAILQ_INIT(&peer->calls);
}

static void finish(struct peer_call *call, const struct peer_answer *answer)
{
    if (call->done)
        call->done(answer, call->context);
    json_decref(call->request);
    fd_list_close(&call->fds);
    free(call);
}

void peer_close(struct peer *peer, int status)
{
    struct peer_call *call = STAILQ_FIRST(&peer->calls), *next;
    struct peer_answer answer = {status};

    error_format(&answer.error, -status, "unavailable", "no answer from %s: %m", peer->path);
    sd_event_source_disable_unref(peer->io);
    sd_event_source_disable_unref(peer->deadline);
    channel_close(&peer->channel);
    buffer_release(&peer->in);
    buffer_release(&peer->out);

    /* A callback may well call again. */
    peer_init(peer, peer->loop, peer->path);
    for (; call; call = next) {
        next = STAILQ_NEXT(call, next);
        finish(call, &answer);
    }
}

static int send_first(struct peer *peer)
{
    struct peer_call *call = STAILQ_FIRST(&peer->calls);

    if (call && call->request) {
        json_append(&peer->out, call->request);
        buffer_append(&peer->out, SLICE("\n"));
        json_decref(TAKE_PTR(call->request));
        sd_event_source_set_time(peer->deadline, clock_monotonic() + TIMEOUT);
    }
    sd_event_source_set_enabled(peer->deadline, call ? SD_EVENT_ONESHOT : SD_EVENT_OFF);

    size_t unsent = buffer_len(&peer->out);
    int r = call && unsent ? channel_write(&peer->channel, &peer->out, &call->fds) : 0;
    if (call && buffer_len(&peer->out) < unsent)
        fd_list_close(&call->fds);
    sd_event_source_set_io_events(peer->io, r < 0 ? EPOLLIN | EPOLLOUT : EPOLLIN);
    return r == -EAGAIN ? 0 : r;
}

static int receive(struct peer *peer)
{
    ssize_t got = channel_read(&peer->channel, &peer->in, NULL);
    struct peer_call *call = STAILQ_FIRST(&peer->calls);
    const char *code, *message;

    if (got <= 0)
        return got == -EAGAIN ? 0 : (int)got ?: -ECONNRESET;
    if (!slice_ends_with(buffer_slice(&peer->in), SLICE("\n")))
        return buffer_len(&peer->in) > MAX_REPLY ? -EMSGSIZE : 0;

    AUTO(json_decref) json_t *reply = json_loads(buffer_string(&peer->in), 0, NULL);
    struct peer_answer answer = {.result = json_object_get(reply, "result")};
    buffer_release(&peer->in);
    if (json_unpack(reply, "{s:{s:s,s:s}}", "error", "code", &code, "message", &message) == 0)
        answer.status = error_set_code(&answer.error, EREMOTEIO, code, "%s", message);
    if (!call || (!answer.result && answer.status == 0))
        return -EBADMSG;

    STAILQ_REMOVE_HEAD(&peer->calls, next);
    finish(call, &answer);
    return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct peer *peer = context;
    int r = receive(peer);

    (void)source, (void)fd, (void)events;
    if (r == 0)
        r = send_first(peer);
    if (r < 0)
        peer_close(peer, r);
    return 0;
}

static int on_deadline(sd_event_source *source, uint64_t now, void *peer)
{
    (void)source, (void)now;
    peer_close(peer, -ETIMEDOUT);
    return 0;
}

static int connect_peer(struct peer *peer)
{
    int r = socket_connect_unix(peer->path);

    if (r < 0)
        return r;
    peer->channel.fd = r;
    r = sd_event_add_io(peer->loop, &peer->io, r, EPOLLIN, on_io, peer);
    if (r >= 0)
        r = sd_event_add_time(peer->loop, &peer->deadline, CLOCK_MONOTONIC, UINT64_MAX, 0,
                              on_deadline, peer);
    if (r < 0)
        peer_close(peer, r);
    return r;
}

int peer_call(struct peer *peer, const char *method, json_t *params, const struct fd_list *fds,
              peer_callback *done, void *context)
{
    AUTO(json_decref)
    json_t *request = json_pack("{s:i,s:s,s:o}", "id", 1, "method", method, "params", params);
    struct fd_list copies = {0};
    int r = fds ? fd_list_add_copies(&copies, fds) : 0;

    if (r == 0 && !peer_is_connected(peer))
        r = connect_peer(peer);
    if (r < 0) {
        fd_list_close(&copies);
        return r;
    }

    struct peer_call *call = NEW(struct peer_call);
    *call = (struct peer_call){.request = TAKE_PTR(request), copies, done, context};
    STAILQ_INSERT_TAIL(&peer->calls, call, next);
    send_first(peer); /* on_io() meets a failure again, and reports it. */
    return 0;
}
