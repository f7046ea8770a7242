/* Sends a request upstream while its reply comes back. Neither waits for the other, since a server
 * may answer before it has read everything, or stream both ways.
 *
 *   a connection -> the head -> upload beside download
 *        ^                            |
 *        +----------------------------+   once, if a pooled connection turns out to be closed
 */
#include "gateway/request/download.h"
#include "gateway/request/source.h"
#include "gateway/request/upstream_head.h"

/* RFC 9110 section 9.2.2. */
static bool is_idempotent(const struct request *request)
{
    static const char *const methods[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE"};

    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (request_method_is(request, methods[i]))
            return true;
    return false;
}

static bool has_sent(const struct request *request)
{
    return request->upstream->stream.sent > request->sent_before;
}

/* Gives 0 with a batch or the whole request queued, else what source_peek() gave. */
static int queue_body(struct request *request)
{
    struct stream *upstream = &request->upstream->stream;
    bool chunked = request->head->framing == FRAMING_CHUNKED;
    struct slice data;

    while (!request->uploaded && buffer_len(&upstream->out) < RELAY_BATCH) {
        int status = source_peek(request, &data);

        if (status < 0)
            return status;
        request->uploaded = status == 0;
        data = slice_head(data, RELAY_PIECE);
        if (!chunked)
            buffer_append(stream_output(upstream), data);
        else if (request->uploaded)
            buffer_append(stream_output(upstream), CHUNKED_LAST);
        else
            chunk_encode(stream_output(upstream), data);
        if (data.len)
            source_consume(request, data);
    }
    return 0;
}

static int send_queued(struct request *request)
{
    struct stream *upstream = &request->upstream->stream;
    int status = stream_flush(upstream);

    /* What upstream said before it stopped reading may still be there to read. */
    request->upload_failed = status < 0 && status != -EAGAIN;
    upstream->out.sensitive &= status != 0;
    if (has_sent(request)) {
        request->lease->outcome.sent = true;
        request->source.keeping &= is_idempotent(request);
    }
    return status;
}

/* STEP_WAIT unless the client is at fault. */
static enum step upload(struct request *request)
{
    for (int round = 0; round < ROUNDS_PER_TURN; round++) {
        if (request->upload_failed || request->download.abandoned)
            return STEP_WAIT;

        int queued = queue_body(request);

        if (queued < 0 && queued != -EAGAIN)
            return source_stalled(request, queued);
        if (send_queued(request) < 0 || request->uploaded)
            return STEP_WAIT;
        if (queued < 0)
            return source_stalled(request, queued);
    }
    return client_yield(request->client);
}

static enum step start_over(struct request *request)
{
    connection_free(TAKE_PTR(request->upstream));
    request->destination.fresh = true;
    request->uploaded = request->upload_failed = false;
    return request_move(request, stage_forward);
}

static bool may_try_again(struct request *request)
{
    return request->upstream->reused && !request->download.heard &&
           (!has_sent(request) || is_idempotent(request)) && source_rewind(request);
}

static enum step relay(struct request *request)
{
    enum step step = upload(request);

    if (step != STEP_WAIT)
        return step;
    if (request->replied)
        return download_body(request);

    int status = download_head(request, &step);

    if (status == 0)
        return step;
    if (may_try_again(request))
        return start_over(request);
    return request_fail(request, REFUSAL_UPSTREAM_FAILED, 0, "%s did not answer: %s",
                        request->destination.host->name,
                        status == -ECONNRESET ? "it closed the connection" : strerror(-status));
}

enum step stage_forward(struct request *request)
{
    enum step step;

    if (!request_dial(request, &step))
        return step;

    /* A request that cannot be sent twice is worth a system call to see that it is not in vain. */
    if (request->upstream->reused && !is_idempotent(request) &&
        !connection_is_quiet(request->upstream))
        return start_over(request);
    if (request->upstream->reused)
        source_keep_if_small(request);
    upstream_head_write(stream_output(&request->upstream->stream), request);
    request->timed_out = false;
    return request_move(request, relay);
}
