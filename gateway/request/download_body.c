/* Moves the reply's body a batch at a time. Upstream is not read while the client has not taken the
 * last batch, so a slow client costs one block, and whatever has come is written at once. */
#include "gateway/request/download.h"

#include <sys/param.h>

#include "gateway/io/tcp.h"

/* Usage often comes in an event after the last one that the client waits for. */
#define USAGE_GRACE (2 * SECOND)

/* Each write wakes the client, which costs more than the bytes of a small batch do. */
#define LARGEST_BATCH (POOL_LARGE_SIZE - POOL_BLOCK_SIZE)
#define BYTES_PER_TURN (4 * LARGEST_BATCH)
#define GATHERING_MAX (2 * MSEC)

enum { BATCH_FULL = 1 };

/* Gives 0 at the end of the body, BATCH_FULL, or a negative errno. */
static int filter_batch(struct request *request, size_t size, struct buffer *out)
{
    struct stream *upstream = &request->upstream->stream;
    struct download *download = &request->download;

    /* Counts pieces too, since gzip can take any amount of input and give nothing. */
    for (size_t taken = 0; buffer_len(out) < size && taken < 2 * size;) {
        struct slice data = SLICE("");
        int status = download->filter_has_more && !download->body.ready
                         ? 1
                         : body_peek(&download->body, upstream, &data);

        if (status <= 0)
            return status ?: reply_filter_end(&download->filter, out);

        struct slice piece = slice_head(data, size > RELAY_BATCH ? RELAY_BATCH : RELAY_PIECE);
        struct slice rest = piece;

        if ((status = reply_filter_feed(&download->filter, &rest, out)) < 0)
            return status;
        download->filter_has_more = status > 0;
        body_consume(&download->body, upstream, piece.len - rest.len);
        taken += piece.len - rest.len;
    }
    return BATCH_FULL;
}

static int queue_batch(struct request *request, size_t size)
{
    struct buffer *(*lend)(struct buffer *) = size > RELAY_BATCH ? pool_lend_large : pool_lend;
    struct buffer *out = lend(&request->client->stream.out);

    if (request->download.framing != FRAMING_CHUNKED)
        return filter_batch(request, size, out);

    AUTO(pool_reclaim) struct buffer chunk = {0};
    int status = filter_batch(request, size, lend(&chunk));

    chunk_encode(out, buffer_slice(&chunk));
    if (status == 0)
        buffer_append(out, CHUNKED_LAST);
    return status;
}

/* While much of a body of known length is still to come, few large reads are the cheaper too. */
static void gather_if(struct request *request, bool wanted)
{
    struct download *download = &request->download;

    if (wanted != (download->gathering.deadline != 0))
        tcp_wake_at(request->upstream->stream.watch.fd, wanted ? LARGEST_BATCH - RELAY_BATCH : 1);
    download->gathering.task = &request->client->task;
    if (wanted)
        timer_start(&download->gathering, GATHERING_MAX);
    else
        timer_stop(&download->gathering);
}

static enum step await_more(struct request *request)
{
    const struct body *body = &request->download.body;

    gather_if(request, request->download.is_bulk && body->framing == FRAMING_LENGTH &&
                           body->remaining >= POOL_LARGE_SIZE);
    return STEP_WAIT;
}

static enum step finish(struct request *request)
{
    bool all_sent = request->uploaded && !buffer_len(&request->upstream->stream.out);

    gather_if(request, false);
    request->lease->outcome.complete = true;
    if (request->download.reusable && !request->download.body.chunks.was_padded && all_sent)
        connection_park(TAKE_PTR(request->upstream));
    if (request->download.abandoned)
        return STEP_DROP;
    return request->keeps_connection ? STEP_KEEP : STEP_CLOSE;
}

/* Gives 0 once all is out or discarded, -EAGAIN, or -EPIPE if there is no reason to go on. */
static int deliver(struct request *request)
{
    struct client *client = request->client;
    int status = client->stream.watch.broken ? -EPIPE : stream_flush(&client->stream);

    if (status == 0 || status == -EAGAIN)
        return status;
    if (!request->download.filter.meter)
        return -EPIPE;
    if (!request->download.abandoned)
        timer_start(&client->timer, USAGE_GRACE);
    request->download.abandoned = request->fixed_deadline = true;
    pool_reclaim(&client->stream.out);
    return 0;
}

/* A large one only if the socket will take it whole, or a client that stalls would keep it here. */
static size_t bulk_batch_size(const struct stream *client)
{
    size_t room = tcp_send_room(client->watch.fd);

    return room < 2 * POOL_BLOCK_SIZE ? RELAY_BATCH : MIN(room - POOL_BLOCK_SIZE, LARGEST_BATCH);
}

enum step download_body(struct request *request)
{
    if (request->timed_out && request->download.abandoned)
        return STEP_DROP;
    if (request->timed_out)
        return request_fail(request, REFUSAL_UPSTREAM_TIMEOUT, 0, "the reply stopped coming");

    const struct stream *client = &request->client->stream;

    if (timer_expired(&request->download.gathering)) {
        gather_if(request, false);
        request->upstream->stream.watch.readable = true;
        request->download.is_bulk = false;
    }
    /* Among many slow streams none is in the cache, and this load can overlap the read. */
    if (request->download.filter.meter)
        __builtin_prefetch(&request->download.filter.meter->pattern);

    for (size_t size, moved = 0; moved < BYTES_PER_TURN; moved += size) {
        uint64_t before = request->download.body.len;

        size = request->download.is_bulk ? bulk_batch_size(client) : RELAY_BATCH;

        int queued =
            buffer_len(&client->out) < RELAY_BATCH ? queue_batch(request, size) : BATCH_FULL;

        if (request->download.body.len > before)
            request->download.is_bulk = request->download.body.len - before >= RELAY_PIECE;
        if (queued == 0)
            return finish(request);
        if (queued < 0 && queued != -EAGAIN)
            return request_fail(request, REFUSAL_UPSTREAM_FAILED, 0, "the reply broke off");

        int delivered = deliver(request);

        if (request->download.filter.meter)
            bill_note_progress(&request->bill, meter_read(request->download.filter.meter));
        if (delivered == -EPIPE)
            return STEP_DROP;
        if (delivered == -EAGAIN || queued == -EAGAIN)
            return queued == -EAGAIN ? await_more(request) : STEP_WAIT;
    }
    return client_yield(request->client);
}
