#include "gateway/request/source.h"

#include <inttypes.h>

#include "gateway/request/inspect.h"

#define SMALL_BODY_MAX ((size_t)64 * 1024)

/* How many bodies of the largest size one sandbox may have held at once. */
#define HELD_BODIES_PER_ORIGIN 4

static int peek_client(struct request *request, struct slice *data)
{
    struct body_source *source = &request->source;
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
    return status < 0 ? status : inspect_piece(request, *data) ?: status;
}

static void consume_client(struct request *request, struct slice data)
{
    request->source.inspected -= request->reading.reader ? data.len : 0;
    body_consume(&request->source.body, &request->client->stream, data.len);
}

int source_peek(struct request *request, struct slice *data)
{
    *data = slice_skip(buffer_slice(&request->source.kept), request->source.position);

    int status = data->len ? 1 : peek_client(request, data);

    return status < 0 || inspect_lets_pass(request) ? status : -EAGAIN;
}

void source_consume(struct request *request, struct slice data)
{
    struct body_source *source = &request->source;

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
    consume_client(request, data);
}

const char *source_fault(struct request *request, int status)
{
    if (status == -EAGAIN)
        return "the body stopped coming";
    return inspect_fault(request) ?: request->source.body.chunks.fault ?: "the body ended early";
}

enum step source_stalled(struct request *request, int status)
{
    if (status == -EAGAIN && !request->timed_out)
        return STEP_WAIT;
    return request_fail(request, REFUSAL_BAD_REQUEST, status == -EAGAIN ? 408 : 0, "%s",
                        source_fault(request, status));
}

void source_keep_if_small(struct request *request)
{
    struct body_source *source = &request->source;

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

/* False if the sandbox has too much held already. */
static bool keep_charged(struct request *request, struct slice data)
{
    atomic_size_t *held = &request->client->origin->held_bytes;

    request->source.charged += data.len;
    if ((*held += data.len) / HELD_BODIES_PER_ORIGIN > request_settings(request)->max_held_body) {
        request->source.charged -= data.len;
        *held -= data.len;
        return false;
    }
    buffer_append(&request->source.kept, data);
    consume_client(request, data);
    return true;
}

static enum step hold_more(struct request *request, struct slice data)
{
    if (request->source.body.len + data.len > request_settings(request)->max_held_body)
        return refuse_as_too_large(request);
    if (!keep_charged(request, data))
        return request_fail(request, REFUSAL_RATE_LIMITED, 0,
                            "too many large bodies are held for this sandbox already");
    return STEP_AGAIN;
}

static int give_turn(struct request *request)
{
    task_yield(&request->client->task);
    return -EAGAIN;
}

int source_read_ahead(struct request *request, size_t limit)
{
    struct slice data;

    for (int round = 0; round < ROUNDS_PER_TURN; round++) {
        int status = peek_client(request, &data);

        if (status <= 0)
            return status;
        if (request->source.body.len + data.len > limit || !keep_charged(request, data) ||
            (request->reading.findings.complete && !request->reading.is_json))
            return 0;
    }
    return give_turn(request);
}

int source_skip(struct request *request)
{
    struct slice data;

    for (int round = 0; round < ROUNDS_PER_TURN; round++) {
        int status = peek_client(request, &data);

        if (status <= 0)
            return status;
        consume_client(request, data);
    }
    return give_turn(request);
}

bool source_hold(struct request *request, enum step *step)
{
    struct slice data;

    *step = request->source.body.len + request->source.body.remaining >
                    request_settings(request)->max_held_body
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
    struct body_source *source = &request->source;

    if (source->charged)
        request->client->origin->held_bytes -= source->charged;
    buffer_release(&source->kept);
    source->charged = source->position = 0;
    source->keeping = false;
}
