#include "common/frame.h"

#include "common/cursor.h"

/* version (1), length of the body (3), type (1), id (8) */
#define LENGTH_WIDTH 3
#define HEADER_LEN (1 + LENGTH_WIDTH + 1 + 8)

enum outcome_flag {
    OUTCOME_SENT = 1 << 0,
    OUTCOME_COMPLETE = 1 << 1,
    OUTCOME_USAGE_SEEN = 1 << 2,
};

const char *request_path_name(enum request_path path)
{
    static const char *const names[] = {"", "region", "provider", "connect"};

    return names[path];
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"deny", "allow", "synthetic", "pending"};

    return names[verdict];
}

static void put_bytes(struct buffer *out, struct slice bytes)
{
    buffer_append_sized(out, bytes, LENGTH_WIDTH);
}

static void put_request(struct buffer *out, const struct frame_request *request)
{
    buffer_append_uint(out, request->path, 1);
    buffer_append_uint(out, request->port, 2);
    put_bytes(out, request->sandbox);
    put_bytes(out, request->token_hash);
    put_bytes(out, request->host);
    put_bytes(out, request->provider);
    put_bytes(out, request->method);
    put_bytes(out, request->target);
    put_bytes(out, request->normalised);
    put_bytes(out, request->query);
}

static void put_verdict(struct buffer *out, const struct frame_verdict *verdict)
{
    buffer_append_uint(out, verdict->verdict, 1);
    buffer_append_uint(out, verdict->refusal, 1);
    buffer_append_uint(out, verdict->grants, 1);
    buffer_append_uint(out, verdict->retry_after, 4);
    put_bytes(out, verdict->operator_name);
    put_bytes(out, verdict->company);
    put_bytes(out, verdict->tenant_user);
    put_bytes(out, verdict->message);
}

static void put_outcome(struct buffer *out, const struct frame_outcome *outcome)
{
    unsigned flags = (outcome->sent ? OUTCOME_SENT : 0) |
                     (outcome->complete ? OUTCOME_COMPLETE : 0) |
                     (outcome->usage_seen ? OUTCOME_USAGE_SEEN : 0);

    buffer_append_uint(out, outcome->status, 2);
    buffer_append_uint(out, outcome->refusal, 1);
    buffer_append_uint(out, flags, 1);
    buffer_append_uint(out, outcome->request_bytes, 8);
    buffer_append_uint(out, outcome->response_bytes, 8);
    buffer_append_uint(out, outcome->duration, 8);
    buffer_append_uint(out, outcome->input_tokens, 8);
    buffer_append_uint(out, outcome->output_tokens, 8);
}

static void put_body(struct buffer *out, const struct frame *frame)
{
    switch (frame->type) {
    case FRAME_EVALUATE:
        buffer_append_uint(out, frame->evaluate.deadline, 8);
        buffer_append_uint(out, frame->evaluate.refusal, 1);
        put_request(out, &frame->evaluate.request);
        break;
    case FRAME_VERDICT:
        put_verdict(out, &frame->verdict);
        break;
    case FRAME_PREVIEW:
        buffer_append_uint(out, frame->preview.body_len, 8);
        put_bytes(out, frame->preview.body_hash);
        put_bytes(out, frame->preview.start);
        break;
    case FRAME_ADDRESSES:
        put_bytes(out, frame->addresses);
        break;
    case FRAME_PERMITTED:
        buffer_append_uint(out, frame->permitted, 4);
        break;
    case FRAME_REVOKE:
        buffer_append_uint(out, frame->revoke, 1);
        break;
    case FRAME_OUTCOME:
        put_outcome(out, &frame->outcome);
        break;
    case FRAME_REFUSED:
        buffer_append_uint(out, frame->refused.time, 8);
        buffer_append_uint(out, frame->refused.count, 8);
        buffer_append_uint(out, frame->refused.refusal, 1);
        put_request(out, &frame->refused.request);
        break;
    case FRAME_USAGE:
        put_bytes(out, frame->usage.operator_name);
        put_bytes(out, frame->usage.provider);
        buffer_append_uint(out, frame->usage.posted, 1);
        put_outcome(out, &frame->usage.outcome);
        break;
    case FRAME_HEARTBEAT:
        break;
    }
}

void frame_encode(struct buffer *out, const struct frame *frame)
{
    size_t before = buffer_len(out), body_len;
    char *length;

    buffer_append_uint(out, FRAME_VERSION, 1);
    buffer_append_uint(out, 0, LENGTH_WIDTH);
    buffer_append_uint(out, frame->type, 1);
    buffer_append_uint(out, frame->id, 8);
    put_body(out, frame);

    body_len = buffer_len(out) - before - HEADER_LEN;
    length = out->data + out->start + before + 1;
    for (size_t i = LENGTH_WIDTH; i-- > 0; body_len >>= 8)
        length[i] = (char)(body_len & 0xff);
}

static void require(struct cursor *cursor, bool condition)
{
    cursor->failed |= !condition;
}

/* One byte that must be at most `last`, so that it can index a table. */
static unsigned take_enum(struct cursor *cursor, unsigned last)
{
    unsigned value = cursor_uint(cursor, 1);

    require(cursor, value <= last);
    return cursor->failed ? 0 : value;
}

static enum refusal take_refusal(struct cursor *cursor)
{
    return take_enum(cursor, REFUSAL_COUNT - 1);
}

static struct slice take_bytes(struct cursor *cursor)
{
    return cursor_sized(cursor, LENGTH_WIDTH);
}

static void take_request(struct cursor *cursor, struct frame_request *request)
{
    request->path = take_enum(cursor, PATH_CONNECT);
    request->port = cursor_uint(cursor, 2);
    request->sandbox = take_bytes(cursor);
    request->token_hash = take_bytes(cursor);
    request->host = take_bytes(cursor);
    request->provider = take_bytes(cursor);
    request->method = take_bytes(cursor);
    request->target = take_bytes(cursor);
    request->normalised = take_bytes(cursor);
    request->query = take_bytes(cursor);
    require(cursor, request->token_hash.len == 0 || request->token_hash.len == TOKEN_HASH_LEN);
}

static void take_verdict(struct cursor *cursor, struct frame_verdict *verdict)
{
    verdict->verdict = take_enum(cursor, VERDICT_PENDING);
    verdict->refusal = take_refusal(cursor);
    verdict->grants = cursor_uint(cursor, 1);
    verdict->retry_after = cursor_uint(cursor, 4);
    verdict->operator_name = take_bytes(cursor);
    verdict->company = take_bytes(cursor);
    verdict->tenant_user = take_bytes(cursor);
    verdict->message = take_bytes(cursor);
    require(cursor, (verdict->verdict == VERDICT_DENY) == (verdict->refusal != REFUSAL_NONE));
}

static void take_preview(struct cursor *cursor, struct frame_preview *preview)
{
    preview->body_len = cursor_uint(cursor, 8);
    preview->body_hash = take_bytes(cursor);
    preview->start = take_bytes(cursor);
    require(cursor, preview->body_hash.len == FRAME_BODY_HASH_LEN);
    require(cursor, preview->start.len <= FRAME_PREVIEW_MAX);
}

static void take_outcome(struct cursor *cursor, struct frame_outcome *outcome)
{
    unsigned flags;

    outcome->status = cursor_uint(cursor, 2);
    outcome->refusal = take_refusal(cursor);
    flags = take_enum(cursor, OUTCOME_SENT | OUTCOME_COMPLETE | OUTCOME_USAGE_SEEN);
    outcome->sent = flags & OUTCOME_SENT;
    outcome->complete = flags & OUTCOME_COMPLETE;
    outcome->usage_seen = flags & OUTCOME_USAGE_SEEN;
    outcome->request_bytes = cursor_uint(cursor, 8);
    outcome->response_bytes = cursor_uint(cursor, 8);
    outcome->duration = cursor_uint(cursor, 8);
    outcome->input_tokens = cursor_uint(cursor, 8);
    outcome->output_tokens = cursor_uint(cursor, 8);
}

static void take_body(struct cursor *cursor, struct frame *frame)
{
    switch (frame->type) {
    case FRAME_EVALUATE:
        frame->evaluate.deadline = cursor_uint(cursor, 8);
        frame->evaluate.refusal = take_refusal(cursor);
        take_request(cursor, &frame->evaluate.request);
        break;
    case FRAME_VERDICT:
        take_verdict(cursor, &frame->verdict);
        break;
    case FRAME_PREVIEW:
        take_preview(cursor, &frame->preview);
        break;
    case FRAME_ADDRESSES:
        frame->addresses = take_bytes(cursor);
        require(cursor, frame->addresses.len % FRAME_ADDRESS_LEN == 0);
        require(cursor, frame->addresses.len / FRAME_ADDRESS_LEN <= FRAME_ADDRESSES_MAX);
        break;
    case FRAME_PERMITTED:
        frame->permitted = cursor_uint(cursor, 4);
        break;
    case FRAME_REVOKE:
        frame->revoke = take_refusal(cursor);
        break;
    case FRAME_OUTCOME:
        take_outcome(cursor, &frame->outcome);
        break;
    case FRAME_REFUSED:
        frame->refused.time = cursor_uint(cursor, 8);
        frame->refused.count = cursor_uint(cursor, 8);
        frame->refused.refusal = take_refusal(cursor);
        take_request(cursor, &frame->refused.request);
        break;
    case FRAME_USAGE:
        frame->usage.operator_name = take_bytes(cursor);
        frame->usage.provider = take_bytes(cursor);
        frame->usage.posted = take_enum(cursor, true);
        take_outcome(cursor, &frame->usage.outcome);
        break;
    case FRAME_HEARTBEAT:
        break;
    default:
        cursor->failed = true;
    }
}

long frame_decode(struct slice bytes, struct frame *frame)
{
    struct cursor stream = cursor_of(bytes), body;
    unsigned version = cursor_uint(&stream, 1);
    size_t body_len;

    if (!stream.failed && version != FRAME_VERSION)
        return -EPROTONOSUPPORT;
    body_len = cursor_uint(&stream, LENGTH_WIDTH);
    if (body_len > FRAME_MAX - HEADER_LEN)
        return -EBADMSG;
    frame->type = cursor_uint(&stream, 1);
    frame->id = cursor_uint(&stream, 8);
    body = cursor_of(cursor_take(&stream, body_len));
    if (stream.failed)
        return 0;

    take_body(&body, frame);
    return cursor_finished(&body) ? (long)(HEADER_LEN + body_len) : -EBADMSG;
}
