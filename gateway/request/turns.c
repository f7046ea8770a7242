#include "gateway/request/turns.h"

#include "common/base/memory.h"
#include "gateway/http/websocket_frame.h"
#include "gateway/request/refuse.h"

#define OPEN_MAX 32
#define PIECE_MAX 4096
#define POLICY_VIOLATION 1008 /* RFC 6455 §7.4.1 */
#define CLOSE_REASON_MAX 123

struct turns {
    struct task *owner;
    struct snapshot *snapshot;
    const struct provider *provider;
    const struct api *api;
    struct meter *meter;
    struct bill socket;  /* For figures that come while no call is open. */
    struct buffer model; /* The last that was named. */

    bool any_message_may_cost; /* The API does not say which do, or has been wrong. */

    /* The client's current message. */
    struct websocket_frame frame;
    uint8_t mask_at;
    struct reading reading;
    bool is_judged;
    struct buffer held;         /* What waits for `waiting`. */
    struct held_lease *waiting; /* It stays, once it is refused. */
    bool opens_call;

    struct bill open[OPEN_MAX]; /* The oldest first. */
    size_t open_count;
    bool last_is_sound; /* The newest call is one that the provider may start by itself. */

    /* Messages that started no call: before each open one, and then since the newest. */
    unsigned unpaid[OPEN_MAX + 1];

    struct frame_request asked;
    char storage[];
};

static void end_call(struct turns *turns, const struct meter_reading *read, uint16_t status)
{
    struct held_lease *lease = turns->open[0].lease;

    lease->outcome.sent = true;
    lease->outcome.status = status;
    lease->outcome.complete = status != 0;
    bill_settle(&turns->open[0], read);
    lease_close(lease);
    memmove(turns->unpaid, turns->unpaid + 1, turns->open_count * sizeof(*turns->unpaid));
    turns->unpaid[turns->open_count] = 0;
    memmove(turns->open, turns->open + 1, --turns->open_count * sizeof(*turns->open));
    turns->last_is_sound &= turns->open_count > 0;
}

/* An error does not say which message it is about. One that started no call is blamed first, or the
 * runtime could free a running call's reservation with any nonsense. */
static void take_error(struct turns *turns)
{
    for (size_t i = 0; i <= turns->open_count; i++)
        if (turns->unpaid[i]) {
            turns->unpaid[i]--;
            return;
        }
    if (turns->open_count)
        end_call(turns, NULL, 400);
}

static void on_news(void *context)
{
    struct turns *turns = context;
    const struct meter_reading *read = meter_read(turns->meter);

    if (!read->has_figures && !read->turn_ended) {
        take_error(turns);
        return;
    }
    if (turns->open_count) {
        end_call(turns, read, 200);
    } else {
        turns->socket.charged = (struct token_counts){0};
        bill_update(&turns->socket, read);
        turns->any_message_may_cost |= read->has_figures;
    }
    meter_clear(turns->meter);
}

struct turns *turns_new(const struct request *request, struct held_lease *lease,
                        struct meter *meter)
{
    struct frame_request asked = request->routing.asked;
    struct turns *turns = xcalloc(1, sizeof(*turns) + frame_request_len(asked));

    turns->owner = &request->client->task;
    turns->snapshot = snapshot_ref(request->snapshot);
    turns->provider = request->routing.route->provider;
    turns->api = request->reading.api;
    turns->any_message_may_cost = !turns->api->request && request->reading.cost > COST_REPORTED;
    turns->meter = meter;
    turns->socket = (struct bill){lease, &turns->asked, {COST_REPORTED}};
    buffer_append(&turns->model, slice_of(lease->model));
    turns->frame.from_client = true;
    frame_request_keep(&asked, turns->storage);
    turns->asked = asked;
    if (meter) {
        meter->on_news = on_news;
        meter->context = turns;
    }
    return turns;
}

void turns_free(struct turns *turns)
{
    if (!turns)
        return;
    while (turns->open_count) {
        end_call(turns, meter_read(turns->meter), 0);
        meter_clear(turns->meter);
    }
    lease_close(turns->waiting);
    reading_release(&turns->reading);
    buffer_release(&turns->held);
    buffer_release(&turns->model);
    snapshot_unref(turns->snapshot);
    free(turns);
}

static void ask(struct turns *turns, enum refusal own_refusal)
{
    turns->asked.part = PART_MESSAGE;
    turns->waiting = lease_open(turns->owner, &turns->asked, own_refusal,
                                turns->snapshot->config->gateway.governor_timeout);
}

static void judge_message(struct turns *turns)
{
    struct findings *findings = &turns->reading.findings;
    bool may_cost = findings->is_sound || turns->any_message_may_cost;

    turns->is_judged = true;
    turns->opens_call = turns->meter && (findings->is_turn || (may_cost && !turns->open_count));
    turns->unpaid[turns->open_count] += !turns->opens_call;
    if (!turns->opens_call && !buffer_len(&findings->wants.packed))
        return;
    if (!findings->wants.counts[WANT_MODEL] && buffer_len(&turns->model))
        want_list_add(&findings->wants, WANT_MODEL, buffer_slice(&turns->model));

    /* The session's earlier turns are input too. */
    findings->has_unseen = true;
    turns->reading.cost = turns->opens_call ? COST_TOKENS : COST_NONE;
    reading_describe(&turns->reading, &turns->asked);
    if (turns->opens_call && turns->last_is_sound) { /* This is the call that the sound was for. */
        turns->open[0].forecast.cost = COST_REPORTED;
        turns->unpaid[1] += turns->unpaid[0];
        end_call(turns, NULL, 200);
    }
    ask(turns, REFUSAL_NONE);
}

static void take_verdict(struct turns *turns)
{
    struct held_lease *lease = TAKE_PTR(turns->waiting);

    buffer_clear(&turns->model);
    buffer_append(&turns->model, slice_of(lease->model));
    lease->outcome.request_bytes = turns->reading.findings.size;
    if (!turns->opens_call) {
        lease->outcome.sent = lease->outcome.complete = true;
        lease->outcome.status = 200;
        lease_close(lease);
        return;
    }
    if (turns->open_count == OPEN_MAX) /* Its end must have been missed. */
        end_call(turns, NULL, 0);
    turns->open[turns->open_count++] =
        (struct bill){lease, &turns->asked, reading_forecast(&turns->reading)};
    turns->last_is_sound = !turns->reading.findings.is_turn;
}

bool turns_are_stopped(struct turns *turns)
{
    if (turns->waiting && lease_poll(turns->waiting) == LEASE_GRANTED)
        take_verdict(turns);
    return turns->waiting != NULL;
}

static void read_payload(struct turns *turns, struct slice masked, bool ends_message)
{
    const uint8_t *mask = turns->frame.header + turns->frame.header_len - WEBSOCKET_MASK_LEN;
    struct findings *findings = &turns->reading.findings;
    char plain[PIECE_MAX];

    for (size_t i = 0; turns->reading.reader && i < masked.len; i++)
        plain[i] = (char)(masked.ptr[i] ^ mask[turns->mask_at++ % WEBSOCKET_MASK_LEN]);
    reading_feed(&turns->reading, &(struct slice){plain, masked.len});
    if (ends_message)
        reading_end(&turns->reading);
    if (findings->complete && !turns->is_judged && !findings_fault(findings))
        judge_message(turns);
}

/* A frame's header goes with the first piece of its payload: an empty frame can end a message. */
static void take_piece(struct turns *turns, struct slice *input)
{
    struct websocket_frame *frame = &turns->frame;
    struct slice before = *input;

    if (!frame->in_payload) {
        bool begins_message = !frame->in_message;

        if (websocket_frame_read_header(frame, input) < 0)
            turns->reading.findings.fault = "a WebSocket frame is malformed, or compressed";
        if (!frame->in_payload)
            return;
        buffer_append(&turns->held, (struct slice){(const char *)frame->header, frame->header_len});
        turns->mask_at = 0;
        if (begins_message && !(frame->header[0] & WEBSOCKET_CONTROL)) {
            reading_begin_message(&turns->reading, turns->provider, turns->api);
            turns->is_judged = false;
        }
        before = *input;
    }

    struct slice piece = slice_head(slice_head(before, frame->remaining), PIECE_MAX);

    buffer_append(&turns->held, piece);
    *input = slice_skip(before, piece.len);
    if (!(frame->header[0] & WEBSOCKET_CONTROL))
        read_payload(turns, piece, !frame->in_message && piece.len == frame->remaining);
    websocket_frame_advance(frame, piece.len);
}

void turns_pass(struct turns *turns, struct buffer *in, struct buffer *out)
{
    struct slice input = buffer_slice(in);

    while (!turns->waiting) {
        buffer_append(out, buffer_slice(&turns->held));
        buffer_clear(&turns->held);
        if (input.len == 0)
            break;
        take_piece(turns, &input);
        if (findings_fault(&turns->reading.findings) && !turns->waiting) {
            turns->asked.wants = SLICE("");
            ask(turns, REFUSAL_BAD_REQUEST);
        }
    }
    buffer_consume(in, buffer_len(in) - input.len);
}

bool turns_are_revoked(const struct turns *turns)
{
    for (size_t i = 0; i < turns->open_count; i++)
        if (turns->open[i].lease->state == LEASE_REFUSED)
            return true;
    return false;
}

bool turns_have_refusal(const struct turns *turns)
{
    return turns->waiting && turns->waiting->state == LEASE_REFUSED;
}

bool turns_are_running(const struct turns *turns)
{
    return turns->open_count > turns->last_is_sound;
}

void turns_write_refusal(const struct turns *turns, struct buffer *out)
{
    const char *fault = findings_fault(&turns->reading.findings);
    const struct held_lease *lease = turns->waiting;
    AUTO(buffer_release) struct buffer event = {0}, reason = {0};
    struct refusal_reply reply = {lease->refusal, fault ? slice_of(fault) : lease->message};

    refusal_write_event(&event, &reply);
    websocket_frame_write_header(out, WEBSOCKET_FINAL | WEBSOCKET_TEXT, buffer_len(&event));
    buffer_append(out, buffer_slice(&event));

    /* Some SDKs show only this. It must be UTF-8, so it ends before any other than ASCII. */
    refusal_describe(&reason, reply.refusal, reply.message);

    struct slice shown = slice_head(buffer_slice(&reason), CLOSE_REASON_MAX);

    for (size_t i = shown.len; i-- > 0;)
        shown.len = shown.ptr[i] & 0x80 ? i : shown.len;
    websocket_frame_write_header(out, WEBSOCKET_FINAL | WEBSOCKET_CLOSE, 2 + shown.len);
    buffer_append_uint(out, POLICY_VIOLATION, 2);
    buffer_append(out, shown);
}
