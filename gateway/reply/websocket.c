/* A whole message keeps its frame, since redaction keeps its length. In a fragmented one, bytes
 * that are held back cross into the next fragment. So each piece of an unfinished fragment leaves
 * as a fragment of its own (§5.4 allows that), and the final fragment grows by what was held. */
#include "gateway/reply/websocket.h"

#include "common/cursor.h"
#include "common/memory.h"

#define FINAL 0x80
#define RESERVED 0x70
#define CONTROL 0x08
#define OPCODE 0x0f
#define MASKED 0x80
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127
#define HEADER_MAX 10 /* A server's frames have no masking key. */

struct websocket_filter {
    struct redactor data, control;
    uint64_t remaining; /* Of the current frame's payload. */
    char header[HEADER_MAX];
    uint8_t header_len;
    bool in_payload;
    bool in_message; /* A fragment has come, and the final one has not. */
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

static void write_header(struct buffer *out, uint8_t first_byte, uint64_t len)
{
    buffer_append_uint(out, first_byte, 1);
    if (len >= LENGTH_IN_2_BYTES)
        buffer_append_uint(out, len > UINT16_MAX ? LENGTH_IN_8_BYTES : LENGTH_IN_2_BYTES, 1);
    buffer_append_uint(out, len, len > UINT16_MAX ? 8 : len >= LENGTH_IN_2_BYTES ? 2 : 1);
}

static struct redactor *redactor_of(struct websocket_filter *filter)
{
    return filter->header[0] & CONTROL ? &filter->control : &filter->data;
}

/* Starts the payload if the header is whole. */
static int read_header(struct websocket_filter *filter, struct buffer *out)
{
    struct cursor in = cursor_of((struct slice){filter->header, filter->header_len});
    uint8_t first_byte = cursor_uint(&in, 1);
    uint64_t len = cursor_uint(&in, 1);
    bool continues = (first_byte & OPCODE) == 0;

    if (first_byte & RESERVED || len & MASKED) /* §5.2, §5.1 */
        return -EBADMSG;
    if (len >= LENGTH_IN_2_BYTES)
        len = cursor_uint(&in, len == LENGTH_IN_2_BYTES ? 2 : 8);
    if (in.failed)
        return 0;
    if (len > INT64_MAX) /* §5.2 */
        return -EBADMSG;
    if (first_byte & CONTROL ? !(first_byte & FINAL) : continues != filter->in_message) /* §5.4 */
        return -EBADMSG;

    if (first_byte & FINAL)
        write_header(out, first_byte, len + buffer_len(&redactor_of(filter)->held));
    filter->remaining = len;
    filter->in_payload = true;
    return 0;
}

static void write_fragment(struct websocket_filter *filter, struct slice piece, struct buffer *out)
{
    AUTO(buffer_release) struct buffer redacted = {0};

    redactor_feed(&filter->data, piece, &redacted);
    write_header(out, filter->header[0], buffer_len(&redacted));
    buffer_append(out, buffer_slice(&redacted));
    filter->header[0] &= ~OPCODE; /* The pieces that follow continue this one. */
}

static struct slice take_payload(struct websocket_filter *filter, struct meter *meter,
                                 struct slice input, struct buffer *out)
{
    struct slice piece = slice_head(input, filter->remaining);
    bool final = filter->header[0] & FINAL, data = !(filter->header[0] & CONTROL);

    if (data) {
        meter_feed(meter, piece);
        filter->in_message = !final;
    }
    if (final)
        redactor_feed(redactor_of(filter), piece, out);
    else
        write_fragment(filter, piece, out);

    filter->remaining -= piece.len;
    if (filter->remaining == 0) {
        if (final)
            redactor_finish(redactor_of(filter), out);
        if (final && data)
            meter_end_message(meter);
        filter->in_payload = false;
        filter->header_len = 0;
    }
    return slice_skip(input, piece.len);
}

int websocket_filter_feed(struct websocket_filter *filter, struct meter *meter, struct slice input,
                          struct buffer *out)
{
    while (input.len) {
        if (!filter->in_payload) {
            if (filter->header_len == HEADER_MAX) /* It was refused before. */
                return -EBADMSG;
            filter->header[filter->header_len++] = input.ptr[0];
            input = slice_skip(input, 1);
            if (read_header(filter, out) < 0)
                return -EBADMSG;
        }
        if (filter->in_payload && (input.len || filter->remaining == 0))
            input = take_payload(filter, meter, input, out);
    }
    return 0;
}
