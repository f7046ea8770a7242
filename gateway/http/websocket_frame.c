#include "gateway/http/websocket_frame.h"

#include "common/base/cursor.h"

#define RESERVED 0x70
#define MASKED 0x80
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127

static int parse_header(struct websocket_frame *frame)
{
    struct cursor in = cursor_of((struct slice){(const char *)frame->header, frame->header_len});
    uint8_t first = cursor_uint(&in, 1), second = cursor_uint(&in, 1);
    bool continues = (first & WEBSOCKET_OPCODE) == 0, final = first & WEBSOCKET_FINAL;
    uint64_t len = second & ~MASKED;

    if (first & RESERVED || (!in.failed && !(second & MASKED) == frame->from_client)) /* §5.1 */
        return -EBADMSG;
    if (len >= LENGTH_IN_2_BYTES)
        len = cursor_uint(&in, len == LENGTH_IN_2_BYTES ? 2 : 8);
    cursor_take(&in, frame->from_client ? WEBSOCKET_MASK_LEN : 0);
    if (in.failed)
        return 0;
    if (len > INT64_MAX)
        return -EBADMSG;
    if (first & WEBSOCKET_CONTROL ? !final : continues != frame->in_message) /* §5.4 */
        return -EBADMSG;
    if (!(first & WEBSOCKET_CONTROL))
        frame->in_message = !final;
    frame->remaining = len;
    frame->in_payload = true;
    return 0;
}

int websocket_frame_read_header(struct websocket_frame *frame, struct slice *input)
{
    while (!frame->in_payload && input->len) {
        if (frame->header_len == WEBSOCKET_HEADER_MAX) /* It was refused before. */
            return -EBADMSG;
        frame->header[frame->header_len++] = input->ptr[0];
        *input = slice_skip(*input, 1);
        if (parse_header(frame) < 0)
            return -EBADMSG;
    }
    return 0;
}

bool websocket_frame_advance(struct websocket_frame *frame, size_t len)
{
    frame->remaining -= len;
    if (frame->remaining)
        return false;
    frame->in_payload = false;
    frame->header_len = 0;
    return true;
}

void websocket_frame_write_header(struct buffer *out, uint8_t first_byte, uint64_t len)
{
    buffer_append_uint(out, first_byte, 1);
    if (len >= LENGTH_IN_2_BYTES)
        buffer_append_uint(out, len > UINT16_MAX ? LENGTH_IN_8_BYTES : LENGTH_IN_2_BYTES, 1);
    buffer_append_uint(out, len, len > UINT16_MAX ? 8 : len >= LENGTH_IN_2_BYTES ? 2 : 1);
}
