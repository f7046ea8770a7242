#include "gateway/request/inspect.h"

#include "gateway/request/fields.h"
#include "gateway/request/refuse.h"
#include "gateway/request/source.h"

#define LARGE_WINDOWS_MAX 32
#define READ_AHEAD_MAX ((size_t)256 * 1024)

bool inspect_begin(struct request *request)
{
    struct routing *routing = &request->routing;
    const struct route *route = routing->route;

    if (routing->refusal || !route || !route->provider)
        return false;
    reading_begin(&request->reading, route->provider, route->needs, request->head, &routing->asked);
    if (request->reading.has_large_window &&
        ++request->client->origin->large_windows > LARGE_WINDOWS_MAX) {
        routing->refusal = REFUSAL_RATE_LIMITED;
        routing->reason =
            "this sandbox is sending 32 bodies in zstd already; retry, or send it plain";
        return false;
    }
    /* A client that asks before it sends is spared the sending, if its head is refused. */
    return request->reading.reader && !request->reading.findings.fault &&
           request_has_identity(request) &&
           (!request->head->expects_continue || route->needs.holds);
}

void inspect_end(struct request *request)
{
    request->client->origin->large_windows -= request->reading.has_large_window;
    request->reading.has_large_window = false;
    reading_release_reader(&request->reading);
}

const char *inspect_fault(struct request *request)
{
    const char *fault = findings_fault(&request->reading.findings);

    if (!fault)
        return NULL;
    buffer_clear(&request->fault);
    buffer_printf(&request->fault, "rules apply to this request's body, and it cannot be read: %s",
                  fault);
    return buffer_string(&request->fault);
}

void inspect_describe(struct request *request)
{
    struct routing *routing = &request->routing;
    const struct reading *reading = &request->reading;

    if (routing->refusal || !reading->api)
        return;
    reading_describe(reading, &routing->asked);
    if (!reading->findings.complete)
        routing->asked.part = PART_START;
    /* Each call on a WebSocket has a lease of its own. A body that cannot be read is refused after
     * the verdict, whose own refusal says more. */
    if (request->head->websocket || findings_fault(&reading->findings)) {
        routing->asked.part = PART_START;
        routing->asked.reserve = routing->asked.owed = 0;
    }
    if (routing->route->provider->usage == USAGE_NONE)
        routing->asked.owed = 0;
}

/* An approval needs all of the body at hand. */
static size_t read_ahead_limit(const struct request *request)
{
    return request->routing.route->needs.holds ? request_settings(request)->max_held_body
                                               : READ_AHEAD_MAX;
}

/* Nobody has looked at the token yet, so a slow body is not waited for. */
enum step stage_read_ahead(struct request *request)
{
    if (!request->fixed_deadline)
        timer_start(&request->client->timer, request_settings(request)->head_timeout);
    request->fixed_deadline = true;

    int status = source_read_ahead(request, read_ahead_limit(request));

    if (status == -EAGAIN && !request->timed_out)
        return STEP_WAIT;
    if (status < 0 && status != -EAGAIN && !inspect_fault(request)) {
        request->routing.refusal = REFUSAL_BAD_REQUEST;
        request->routing.reason = source_fault(request, status);
    }
    request->fixed_deadline = request->timed_out = false;
    timer_start(&request->client->timer, request_settings(request)->silence_timeout);
    request_ask_governor(request);
    return STEP_AGAIN;
}

int inspect_piece(struct request *request, struct slice data)
{
    struct reading *reading = &request->reading;
    struct body_source *source = &request->source;
    struct slice fresh = slice_skip(data, source->inspected);

    if (!reading->reader)
        return 0;
    if (fresh.len || reading->has_more)
        reading_feed(reading, &fresh);
    source->inspected = data.len - fresh.len;
    if (reading->has_more) {
        task_yield(&request->client->task);
        return -EAGAIN;
    }
    if (!data.len || (source->body.framing == FRAMING_LENGTH && source->body.remaining == data.len))
        reading_end(reading);
    return findings_fault(&reading->findings) ? -EBADMSG : 0;
}

bool inspect_lets_pass(struct request *request)
{
    struct frame_request *asked = &request->routing.asked;

    if (asked->part == PART_START && request->reading.reader &&
        request->reading.findings.complete) {
        reading_describe(&request->reading, asked);
        asked->part = PART_REST;
        asked->reserve = asked->owed = 0; /* The first lease has them. */
        lease_name_model(request->lease, asked);
        request->rest = lease_open(&request->client->task, asked, REFUSAL_NONE,
                                   request_settings(request)->governor_timeout);
    }
    return !request->rest || request->rest->state == LEASE_GRANTED;
}

static enum step answer(struct request *request)
{
    const struct held_lease *refused = request_refused_lease(request);
    struct buffer *out = stream_output(&request->client->stream);
    struct body_reader *reader = request->reading.reader;
    AUTO(buffer_release) struct buffer message = {0};
    struct own_refusal refusal = {0};

    refusal_describe(&message, refused->refusal, refused->message);
    reader->ops->refuse(reader, buffer_string(&message), &refusal);
    if (!buffer_len(&refusal.body))
        return request_refuse_as(request, refused);

    buffer_printf(out, "HTTP/1.1 200 OK\r\nTower-Error: %s\r\nContent-Type: %s\r\n",
                  refusal_code(refused->refusal), refusal.content_type);
    field_write_framing(out, FRAMING_LENGTH, buffer_len(&refusal.body));
    request_end_head(request, 200, true);
    request->lease->outcome.status = 403; /* As it stands for one. */
    buffer_append(out, buffer_slice(&refusal.body));
    buffer_release(&refusal.body);
    return request->keeps_connection ? STEP_KEEP : STEP_CLOSE;
}

/* A JSON-RPC id comes last, and git reads no answer before it has sent its pack. */
enum step stage_refuse_in_kind(struct request *request)
{
    int status = source_skip(request);

    connection_free(TAKE_PTR(request->upstream));
    if (status == -EAGAIN && !request->timed_out)
        return STEP_WAIT;
    return status < 0 ? request_refuse_as(request, request_refused_lease(request))
                      : answer(request);
}

bool inspect_refuses_in_kind(const struct request *request)
{
    const struct body_reader *reader = request->reading.reader;
    enum refusal refusal = request_refused_lease(request)->refusal;

    return reader && reader->ops->refuse && !request->replied &&
           (refusal == REFUSAL_CAPABILITY_DENIED || refusal == REFUSAL_APPROVAL_DENIED) &&
           (request->routing.route->provider->mcp || request_is_from_git(request));
}
