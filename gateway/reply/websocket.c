/* A whole message keeps its frame, since redaction keeps its length. In a fragmented one, bytes
 * that are held back cross into the next fragment. So each piece of an unfinished fragment leaves
 * as a fragment of its own (§5.4 allows that), and the final fragment grows by what was held. */
#include "gateway/reply/websocket.h"

#include "common/base/memory.h"
#include "gateway/http/websocket_frame.h"

struct websocket_filter {
    struct redactor data, control;
    struct websocket_frame frame;
};

struct websocket_filter *websocket_filter_new(const struct mask *mask)
{
    struct websocket_filter *filter = NEW(struct websocket_filter);

    filter->data.mask = filter->control.mask = mask;
    return filter;
}

void websocket_filter_free(struct websocket_filter *filter)
{
    if (!filter)
        return;
    redactor_release(&filter->data);
    redactor_release(&filter->control);
    free(filter);
}

static struct redactor *redactor_of(struct websocket_filter *filter)
{
    return filter->frame.header[0] & WEBSOCKET_CONTROL ? &filter->control : &filter->data;
}

static int read_header(struct websocket_filter *filter, struct slice *input, struct buffer *out)
{
    struct websocket_frame *frame = &filter->frame;
    int status = websocket_frame_read_header(frame, input);

    if (frame->in_payload && frame->header[0] & WEBSOCKET_FINAL)
        websocket_frame_write_header(out, frame->header[0],
                                     frame->remaining + buffer_len(&redactor_of(filter)->held));
    return status;
}

static void write_fragment(struct websocket_filter *filter, struct slice piece, struct buffer *out)
{
    AUTO(buffer_release) struct buffer redacted = {0};

    redactor_feed(&filter->data, piece, &redacted);
    websocket_frame_write_header(out, filter->frame.header[0], buffer_len(&redacted));
    buffer_append(out, buffer_slice(&redacted));
    filter->frame.header[0] &= ~WEBSOCKET_OPCODE; /* The pieces that follow continue this one. */
}

static struct slice take_payload(struct websocket_filter *filter, struct meter *meter,
                                 struct slice input, struct buffer *out)
{
    struct slice piece = slice_head(input, filter->frame.remaining);
    bool final = filter->frame.header[0] & WEBSOCKET_FINAL;
    bool metered = meter && !(filter->frame.header[0] & WEBSOCKET_CONTROL);

    if (metered)
        meter_feed(meter, piece);
    if (final)
        redactor_feed(redactor_of(filter), piece, out);
    else
        write_fragment(filter, piece, out);

    if (websocket_frame_advance(&filter->frame, piece.len) && final) {
        redactor_finish(redactor_of(filter), out);
        if (metered)
            meter_end_message(meter);
    }
    return slice_skip(input, piece.len);
}

int websocket_filter_feed(struct websocket_filter *filter, struct meter *meter, struct slice input,
                          struct buffer *out)
{
    struct websocket_frame *frame = &filter->frame;

    while (input.len) {
        if (!frame->in_payload && read_header(filter, &input, out) < 0)
            return -EBADMSG;
        if (frame->in_payload && (input.len || frame->remaining == 0))
            input = take_payload(filter, meter, input, out);
    }
    return 0;
}

bool websocket_filter_is_between_messages(const struct websocket_filter *filter)
{
    return !filter->frame.in_payload && !filter->frame.in_message;
}
