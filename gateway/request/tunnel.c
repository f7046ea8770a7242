#include "gateway/request/tunnel.h"

#include <fcntl.h>

#include "common/base/memory.h"
#include "gateway/reply/websocket.h"
#include "gateway/request/turns.h"

/* How long a refusal waits for an earlier call that has fallen silent. */
#define REFUSAL_PATIENCE (30 * SECOND)

/* How long a stop waits for more from a tunnel whose last word was the server's. */
#define STOP_PATIENCE SECOND

struct tunnel_direction {
    struct stream *from, *to;
    struct reply_filter *filter; /* Only for what comes from upstream. */
    struct turns *turns;         /* Only for what goes there. */
    struct pipe *pipe;
    uint64_t len;
    bool ended;
};

struct tunnel {
    struct client *client;
    struct connection *upstream;
    struct held_lease *lease;
    struct tunnel_direction up, down;
    bool client_spoke_last;
};

struct tunnel *tunnel_new(struct request *request)
{
    struct reply_filter *filter = &request->download.filter;
    struct stream *client = &request->client->stream, *upstream = &request->upstream->stream;
    struct tunnel *tunnel = NEW(struct tunnel);

    *tunnel =
        (struct tunnel){request->client, TAKE_PTR(request->upstream), TAKE_PTR(request->lease),
                        .up = {client, upstream}, .down = {upstream, client}};
    if (!filter->websocket)
        return tunnel;
    if (filter->meter || (request->reading.api && request->reading.api->request))
        tunnel->up.turns = turns_new(request, tunnel->lease, filter->meter);
    tunnel->down.filter = memcpy(xmalloc(sizeof(*filter)), filter, sizeof(*filter));
    *filter = (struct reply_filter){0};
    return tunnel;
}

/* Unlike a short read, a short splice says nothing of the socket: the pipe may have been full. */
static ssize_t splice_some(int from, int to, bool *ready)
{
    if (!*ready)
        return -EAGAIN;

    ssize_t count = splice(from, NULL, to, NULL, POOL_PIPE_SIZE, SPLICE_F_NONBLOCK | SPLICE_F_MOVE);

    if (count >= 0)
        return count;
    *ready = errno != EAGAIN;
    return -errno;
}

/* Gives 0 once nothing of this flow is left in the gateway. */
static int deliver(struct tunnel_direction *flow)
{
    struct watch *to = &flow->to->watch;
    int status = to->broken ? -EPIPE : stream_flush(flow->to);

    while (status == 0 && flow->pipe && flow->pipe->len) {
        ssize_t count = splice_some(flow->pipe->read_fd, to->fd, &to->writable);

        if (count < 0)
            return (int)count;
        flow->pipe->len -= count;
    }
    return status;
}

static ssize_t pass_through_memory(struct tunnel_direction *flow)
{
    struct buffer *in = &flow->from->in;
    ssize_t count = buffer_len(in) ? (ssize_t)buffer_len(in) : stream_fill(flow->from);
    struct slice bytes = buffer_slice(in);
    int status = 0;

    if (count <= 0)
        return count;
    if (!flow->filter)
        buffer_append(stream_output(flow->to), bytes);
    else
        do
            status = reply_filter_feed(flow->filter, &bytes, stream_output(flow->to));
        while (status > 0);
    buffer_consume(in, count);
    return status ?: count;
}

/* Gives 1 if it has moved on. */
static ssize_t pass_turns(struct tunnel_direction *flow)
{
    struct buffer *in = &flow->from->in, *out = stream_output(flow->to);
    size_t before = buffer_len(in);

    if (turns_are_stopped(flow->turns))
        return flow->from->watch.peer_closed ? -ECONNRESET : -EAGAIN;
    turns_pass(flow->turns, in, out);
    flow->len += before - buffer_len(in);
    return before || buffer_len(out) ? 1 : stream_fill(flow->from);
}

/* Gives the count, 0 at the end, or a negative errno. */
static ssize_t collect(struct tunnel_direction *flow)
{
    struct watch *from = &flow->from->watch;
    bool plain = !flow->from->tls && !flow->to->tls && !flow->filter;

    if (!plain || buffer_len(&flow->from->in) || !from->readable)
        return pass_through_memory(flow);
    if (!flow->pipe && !(flow->pipe = pool_lend_pipe()))
        return pass_through_memory(flow);

    ssize_t count = splice_some(from->fd, flow->pipe->write_fd, &from->readable);

    if (count > 0)
        flow->pipe->len = count;
    return count;
}

/* Fails only if the source does. If the sink is gone, just this direction ends: what the sink sent
 * before it left may still be on its way. */
static int pump(struct tunnel_direction *flow, struct client *client)
{
    for (int round = 0; !flow->ended; round++) {
        int status = deliver(flow);

        if (status < 0) {
            flow->ended = status != -EAGAIN;
            break;
        }
        if (round == ROUNDS_PER_TURN) {
            client_yield(client);
            break;
        }

        ssize_t count = flow->turns ? pass_turns(flow) : collect(flow);

        if (count < 0)
            return count == -EAGAIN ? 0 : (int)count;
        flow->len += flow->turns ? 0 : count;
        flow->ended = count == 0;
        if (flow->ended)
            stream_half_close(flow->to);
    }
    return 0;
}

static void rest(struct tunnel_direction *flow)
{
    if (flow->pipe && (!flow->pipe->len || flow->ended))
        pool_reclaim_pipe(TAKE_PTR(flow->pipe));
}

static enum step reset_both(struct tunnel *tunnel)
{
    stream_abort(&tunnel->client->stream);
    stream_abort(&tunnel->upstream->stream);
    return STEP_DROP;
}

/* The calls before it end first, as a spent budget cuts none. */
static bool send_refusal(struct tunnel *tunnel)
{
    const struct turns *turns = tunnel->up.turns;

    if (!turns || !turns_have_refusal(turns))
        return false;
    if (turns_are_running(turns) ||
        !websocket_filter_is_between_messages(tunnel->down.filter->websocket)) {
        timer_start(&tunnel->client->timer, REFUSAL_PATIENCE);
        return false;
    }
    turns_write_refusal(turns, stream_output(&tunnel->client->stream));
    return true;
}

static uint64_t patience(const struct tunnel *tunnel)
{
    bool awaits_reply =
        tunnel->up.turns ? turns_are_running(tunnel->up.turns) : tunnel->client_spoke_last;

    return clients_are_stopping() && !awaits_reply
               ? STOP_PATIENCE
               : snapshot_current()->config->gateway.silence_timeout;
}

enum step tunnel_advance(struct tunnel *tunnel)
{
    struct client *client = tunnel->client;
    uint64_t up_before = tunnel->up.len, down_before = tunnel->down.len;

    if (lease_poll(tunnel->lease) == LEASE_REFUSED ||
        (tunnel->up.turns && turns_are_revoked(tunnel->up.turns))) {
        stream_abort(&tunnel->upstream->stream); /* Discards what the kernel has yet to send. */
        return STEP_DROP;
    }
    if (timer_expired(&client->timer)) {
        tunnel->lease->outcome.refusal =
            clients_are_stopping() ? REFUSAL_INTERRUPTED : REFUSAL_UPSTREAM_TIMEOUT;
        return reset_both(tunnel);
    }
    if (pump(&tunnel->up, client) < 0 || pump(&tunnel->down, client) < 0)
        return reset_both(tunnel);
    tunnel->client_spoke_last = tunnel->down.len == down_before &&
                                (tunnel->client_spoke_last || tunnel->up.len > up_before);
    timer_start(&client->timer, patience(tunnel));
    if (send_refusal(tunnel))
        return STEP_CLOSE;
    rest(&tunnel->up);
    rest(&tunnel->down);
    stream_rest(&tunnel->upstream->stream);
    tunnel->lease->outcome.complete = tunnel->up.ended && tunnel->down.ended;
    return tunnel->lease->outcome.complete ? STEP_CLOSE : STEP_WAIT;
}

void tunnel_free(struct tunnel *tunnel)
{
    if (!tunnel)
        return;

    struct frame_outcome *outcome = &tunnel->lease->outcome;

    outcome->sent |= tunnel->up.len > 0;
    outcome->request_bytes = tunnel->up.len;
    outcome->response_bytes = tunnel->down.len;
    turns_free(tunnel->up.turns);
    if (tunnel->down.filter) {
        reply_filter_release(tunnel->down.filter);
        free(tunnel->down.filter);
    }
    lease_close(tunnel->lease);
    pool_reclaim_pipe(tunnel->up.pipe);
    pool_reclaim_pipe(tunnel->down.pipe);
    connection_free(tunnel->upstream);
    free(tunnel);
}
