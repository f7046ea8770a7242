#include "gateway/request/source.h"

#include <inttypes.h>

#define SMALL_BODY_MAX ((size_t)64 * 1024)

/* How many bodies of the largest size one sandbox may have held at once. */
#define HELD_BODIES_PER_ORIGIN 4

static int peek_client(struct request *request, struct slice *data)
{
    struct source *source = &request->source;
    struct stream *client = &request->client->stream;

    if (request->head->expects_continue && !source->continued && !source->body.ended &&
        !request->replied) {
        source->continued = true;
        buffer_append(stream_output(client), SLICE("HTTP/1.1 100 Continue\r\n\r\n"));
    }

    int status = body_peek(&source->body, client, data);

    /* A failure here comes back as the end of the client's input. */
    if (status == -EAGAIN && !request->replied)
        stream_flush(client);
    return status;
}

int source_peek(struct request *request, struct slice *data)
{
    *data = slice_skip(buffer_slice(&request->source.kept), request->source.position);
    return data->len ? 1 : peek_client(request, data);
}

void source_consume(struct request *request, struct slice data)
{
    struct source *source = &request->source;

    if (source->position < buffer_len(&source->kept)) {
        source->position += data.len;
        return;
    }
    if (source->keeping && source->position + data.len > SMALL_BODY_MAX)
        source_release(request);
    if (source->keeping) {
        buffer_append(&source->kept, data);
        source->position += data.len;
    }
    body_consume(&source->body, &request->client->stream, data.len);
}

enum step source_stalled(struct request *request, int status)
{
    if (status == -EAGAIN && !request->timed_out)
        return STEP_WAIT;
    if (status == -EAGAIN)
        return request_fail(request, REFUSAL_BAD_REQUEST, 408, "the body stopped coming");
    return request_fail(request, REFUSAL_BAD_REQUEST, 0, "%s",
                        request->source.body.chunks.fault ?: "the body ended early");
}

void source_keep_if_small(struct request *request)
{
    struct source *source = &request->source;

    source->keeping = source->body.len == 0 && source->body.remaining <= SMALL_BODY_MAX;
}

bool source_rewind(struct request *request)
{
    request->source.position = 0;
    return buffer_len(&request->source.kept) == request->source.body.len;
}

static enum step refuse_as_too_large(struct request *request)
{
    return request_fail(request, REFUSAL_TOO_LARGE, 0,
                        "a body that must be approved or signed is held in memory, up to %" PRIu64
                        " bytes; raise gateway.max_held_body",
                        request_settings(request)->max_held_body);
}

static enum step hold_more(struct request *request, struct slice data)
{
    uint64_t limit = request_settings(request)->max_held_body;
    struct source *source = &request->source;

    if (source->body.len + data.len > limit)
        return refuse_as_too_large(request);
    source->charged += data.len;
    if ((request->client->origin->held_bytes += data.len) / HELD_BODIES_PER_ORIGIN > limit)
        return request_fail(request, REFUSAL_RATE_LIMITED, 0,
                            "too many large bodies are held for this sandbox already");
    buffer_append(&source->kept, data);
    body_consume(&source->body, &request->client->stream, data.len);
    return STEP_AGAIN;
}

bool source_hold(struct request *request, enum step *step)
{
    struct slice data;

    *step = request->source.body.remaining > request_settings(request)->max_held_body
                ? refuse_as_too_large(request)
                : STEP_AGAIN;
    for (int round = 0; *step == STEP_AGAIN; round++) {
        int status = peek_client(request, &data);

        if (status == 0)
            return true;
        *step = status < 0 ? source_stalled(request, status) : hold_more(request, data);
        if (*step == STEP_AGAIN && round == ROUNDS_PER_TURN)
            *step = client_yield(request->client);
    }
    return false;
}

void source_release(struct request *request)
{
    struct source *source = &request->source;

    if (source->charged)
        request->client->origin->held_bytes -= source->charged;
    buffer_release(&source->kept);
    source->charged = source->position = 0;
    source->keeping = false;
}
