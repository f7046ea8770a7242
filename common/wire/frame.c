#include "common/wire/frame.h"

#include "common/base/cursor.h"

/* version (1), length of the body (3), type (1), id (8) */
#define LENGTH_WIDTH 3
#define TOKENS_WIDTH 4 /* For TOKENS_MAX. */
#define HEADER_LEN (1 + LENGTH_WIDTH + 1 + 8)

enum outcome_flag {
    OUTCOME_SENT = 1 << 0,
    OUTCOME_COMPLETE = 1 << 1,
};

const char *request_path_name(enum request_path path)
{
    static const char *const names[] = {"", "region", "provider", "connect"};

    return names[path];
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"deny", "allow", "synthetic", "pending", "waiting"};

    return names[verdict];
}

#define SLICES_OF(request)                                                                         \
    {                                                                                              \
        &(request).sandbox, &(request).token_hash, &(request).host, &(request).provider,           \
            &(request).method, &(request).target, &(request).normalised, &(request).query,         \
            &(request).wants, &(request).link, &(request).comm                                     \
    }

size_t frame_request_len(struct frame_request request)
{
    struct slice *const parts[] = SLICES_OF(request);
    size_t len = 0;

    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        len += parts[i]->len;
    return len;
}

void frame_request_keep(struct frame_request *request, char *storage)
{
    struct slice *const parts[] = SLICES_OF(*request);

    for (size_t i = 0; i < ARRAY_LEN(parts); storage += parts[i++]->len)
        parts[i]->ptr = parts[i]->len ? memcpy(storage, parts[i]->ptr, parts[i]->len) : "";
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

/* It ends its frame, and is left out if it is empty. */
static void put_caller(struct buffer *out, const struct frame_request *request)
{
    if (!request->link.len && !request->comm.len && !request->pid)
        return;
    put_bytes(out, request->link);
    put_bytes(out, request->comm);
    buffer_append_uint(out, request->pid, 4);
}

static void put_verdict(struct buffer *out, const struct frame_verdict *verdict)
{
    buffer_append_uint(out, verdict->verdict, 1);
    buffer_append_uint(out, verdict->refusal, 1);
    buffer_append_uint(out, verdict->grants, 1);
    buffer_append_uint(out, verdict->retry_after, 4);
    buffer_append_uint(out, verdict->seq, 8);
    put_bytes(out, verdict->ticket);
    put_bytes(out, verdict->operator_name);
    put_bytes(out, verdict->company);
    put_bytes(out, verdict->tenant_user);
    put_bytes(out, verdict->message);
    put_bytes(out, verdict->tools_shown);
    put_bytes(out, verdict->tools_hidden);
}

static void put_request_as_read(struct buffer *out, const struct frame_request *request)
{
    put_request(out, request);
    put_bytes(out, request->wants);
    buffer_append_uint(out, request->part, 1);
    buffer_append_uint(out, request->needs_model, 1);
    buffer_append_uint(out, request->reserve, TOKENS_WIDTH);
    buffer_append_uint(out, request->owed, TOKENS_WIDTH);
    put_caller(out, request);
}

static void put_evaluate(struct buffer *out, const struct frame_evaluate *evaluate)
{
    buffer_append_uint(out, evaluate->deadline, 8);
    buffer_append_uint(out, evaluate->refusal, 1);
    put_request_as_read(out, &evaluate->request);
}

static void put_resume(struct buffer *out, const struct frame_resume *resume)
{
    buffer_append_uint(out, resume->seq, 8);
    buffer_append_uint(out, resume->verdict, 1);
    buffer_append_uint(out, resume->grants, 1);
    put_bytes(out, resume->company);
    put_bytes(out, resume->tenant_user);
    put_bytes(out, resume->addresses);
    put_request_as_read(out, &resume->request);
}

static void put_tokens(struct buffer *out, const struct token_counts *tokens)
{
    buffer_append_uint(out, tokens->input, TOKENS_WIDTH);
    buffer_append_uint(out, tokens->cache_reads, TOKENS_WIDTH);
    buffer_append_uint(out, tokens->output, TOKENS_WIDTH);
    buffer_append_uint(out, tokens->estimated, TOKENS_WIDTH);
}

static void put_usage(struct buffer *out, const struct frame_usage *usage)
{
    buffer_append_uint(out, usage->seq, 8);
    put_bytes(out, usage->operator_name);
    put_bytes(out, usage->provider);
    put_bytes(out, usage->sandbox);
    put_bytes(out, usage->model);
    buffer_append_uint(out, usage->kind, 1);
    put_bytes(out, usage->id);
    put_tokens(out, &usage->tokens);
    buffer_append_uint(out, usage->reserve, TOKENS_WIDTH);
    buffer_append_uint(out, usage->owed, TOKENS_WIDTH);
}

static void put_outcome(struct buffer *out, const struct frame_outcome *outcome)
{
    unsigned flags =
        (outcome->sent ? OUTCOME_SENT : 0) | (outcome->complete ? OUTCOME_COMPLETE : 0);

    buffer_append_uint(out, outcome->seq, 8);
    buffer_append_uint(out, outcome->status, 2);
    buffer_append_uint(out, outcome->refusal, 1);
    buffer_append_uint(out, flags, 1);
    buffer_append_uint(out, outcome->request_bytes, 8);
    buffer_append_uint(out, outcome->response_bytes, 8);
    buffer_append_uint(out, outcome->duration, 8);
    put_bytes(out, outcome->model);
    put_tokens(out, &outcome->tokens);
}

static void put_body(struct buffer *out, const struct frame *frame)
{
    switch (frame->type) {
    case FRAME_EVALUATE:
        put_evaluate(out, &frame->evaluate);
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
        put_caller(out, &frame->refused.request);
        break;
    case FRAME_USAGE:
        put_usage(out, &frame->usage);
        break;
    case FRAME_RESUME:
        put_resume(out, &frame->resume);
        break;
    case FRAME_HANDOVER:
        put_bytes(out, frame->handover);
        break;
    case FRAME_RECEIPT:
        buffer_append_uint(out, frame->stored, 1);
        break;
    case FRAME_RENEW:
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
    *request = (struct frame_request){.path = take_enum(cursor, PATH_CONNECT)};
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

static void take_caller(struct cursor *cursor, struct frame_request *request)
{
    if (cursor->rest.len == 0)
        return;
    request->link = take_bytes(cursor);
    request->comm = take_bytes(cursor);
    request->pid = cursor_uint(cursor, 4);
    require(cursor, request->link.len || request->comm.len || request->pid);
}

static void take_verdict(struct cursor *cursor, struct frame_verdict *verdict)
{
    verdict->verdict = take_enum(cursor, VERDICT_WAITING);
    verdict->refusal = take_refusal(cursor);
    verdict->grants = cursor_uint(cursor, 1);
    verdict->retry_after = cursor_uint(cursor, 4);
    verdict->seq = cursor_uint(cursor, 8);
    verdict->ticket = take_bytes(cursor);
    verdict->operator_name = take_bytes(cursor);
    verdict->company = take_bytes(cursor);
    verdict->tenant_user = take_bytes(cursor);
    verdict->message = take_bytes(cursor);
    verdict->tools_shown = take_bytes(cursor);
    verdict->tools_hidden = take_bytes(cursor);
    require(cursor, (verdict->verdict == VERDICT_DENY) == (verdict->refusal != REFUSAL_NONE));
}

static void take_request_as_read(struct cursor *cursor, struct frame_request *request)
{
    struct slice rest;

    take_request(cursor, request);
    rest = request->wants = take_bytes(cursor);
    request->part = take_enum(cursor, PART_REPEAT);
    request->needs_model = take_enum(cursor, true);
    request->reserve = cursor_uint(cursor, TOKENS_WIDTH);
    request->owed = cursor_uint(cursor, TOKENS_WIDTH);
    take_caller(cursor, request);
    while (want_next(&rest, &(struct want){0}))
        continue;
    require(cursor, rest.len == 0);
}

static void take_evaluate(struct cursor *cursor, struct frame_evaluate *evaluate)
{
    evaluate->deadline = cursor_uint(cursor, 8);
    evaluate->refusal = take_refusal(cursor);
    take_request_as_read(cursor, &evaluate->request);
}

static struct slice take_addresses(struct cursor *cursor)
{
    struct slice addresses = take_bytes(cursor);

    require(cursor, addresses.len % FRAME_ADDRESS_LEN == 0);
    require(cursor, addresses.len / FRAME_ADDRESS_LEN <= FRAME_ADDRESSES_MAX);
    return addresses;
}

static void take_resume(struct cursor *cursor, struct frame_resume *resume)
{
    resume->seq = cursor_uint(cursor, 8);
    resume->verdict = take_enum(cursor, VERDICT_SYNTHETIC);
    resume->grants = cursor_uint(cursor, 1);
    resume->company = take_bytes(cursor);
    resume->tenant_user = take_bytes(cursor);
    resume->addresses = take_addresses(cursor);
    take_request_as_read(cursor, &resume->request);
}

static void take_tokens(struct cursor *cursor, struct token_counts *tokens)
{
    tokens->input = cursor_uint(cursor, TOKENS_WIDTH);
    tokens->cache_reads = cursor_uint(cursor, TOKENS_WIDTH);
    tokens->output = cursor_uint(cursor, TOKENS_WIDTH);
    tokens->estimated = cursor_uint(cursor, TOKENS_WIDTH);
}

static void take_usage(struct cursor *cursor, struct frame_usage *usage)
{
    usage->seq = cursor_uint(cursor, 8);
    usage->operator_name = take_bytes(cursor);
    usage->provider = take_bytes(cursor);
    usage->sandbox = take_bytes(cursor);
    usage->model = take_bytes(cursor);
    usage->kind = take_enum(cursor, CHARGE_BALANCE);
    usage->id = take_bytes(cursor);
    take_tokens(cursor, &usage->tokens);
    usage->reserve = cursor_uint(cursor, TOKENS_WIDTH);
    usage->owed = cursor_uint(cursor, TOKENS_WIDTH);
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

    *outcome = (struct frame_outcome){.seq = cursor_uint(cursor, 8)};
    outcome->status = cursor_uint(cursor, 2);
    outcome->refusal = take_refusal(cursor);
    flags = take_enum(cursor, OUTCOME_SENT | OUTCOME_COMPLETE);
    outcome->sent = flags & OUTCOME_SENT;
    outcome->complete = flags & OUTCOME_COMPLETE;
    outcome->request_bytes = cursor_uint(cursor, 8);
    outcome->response_bytes = cursor_uint(cursor, 8);
    outcome->duration = cursor_uint(cursor, 8);
    outcome->model = take_bytes(cursor);
    take_tokens(cursor, &outcome->tokens);
}

static void take_body(struct cursor *cursor, struct frame *frame)
{
    switch (frame->type) {
    case FRAME_EVALUATE:
        take_evaluate(cursor, &frame->evaluate);
        break;
    case FRAME_VERDICT:
        take_verdict(cursor, &frame->verdict);
        break;
    case FRAME_PREVIEW:
        take_preview(cursor, &frame->preview);
        break;
    case FRAME_ADDRESSES:
        frame->addresses = take_addresses(cursor);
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
        take_caller(cursor, &frame->refused.request);
        break;
    case FRAME_USAGE:
        take_usage(cursor, &frame->usage);
        break;
    case FRAME_RESUME:
        take_resume(cursor, &frame->resume);
        break;
    case FRAME_HANDOVER:
        frame->handover = take_bytes(cursor);
        break;
    case FRAME_RECEIPT:
        frame->stored = take_enum(cursor, true);
        break;
    case FRAME_RENEW:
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
