/* The header of a WebSocket frame (RFC 6455 §5.2). */
#pragma once

#include "common/base/buffer.h"

/* In its first byte. */
#define WEBSOCKET_FINAL 0x80
#define WEBSOCKET_CONTROL 0x08
#define WEBSOCKET_OPCODE 0x0f
#define WEBSOCKET_TEXT 0x01
#define WEBSOCKET_CLOSE 0x08

#define WEBSOCKET_MASK_LEN 4
#define WEBSOCKET_HEADER_MAX (10 + WEBSOCKET_MASK_LEN)

/* Set `from_client` and zero the rest. */
struct websocket_frame {
    bool from_client; /* Its frames end their headers with a mask. */
    bool in_payload;
    bool in_message;    /* A fragment has come, and the final one has not. */
    uint64_t remaining; /* Of the payload. */
    uint8_t header_len;
    uint8_t header[WEBSOCKET_HEADER_MAX];
};

/* Takes bytes off `input` until `in_payload` is set. -EBADMSG for a frame whose contents could not
 * be read, such as a compressed one, and for one that is out of turn. */
int websocket_frame_read_header(struct websocket_frame *frame, struct slice *input);

/* Counts `len` bytes of the payload as read. True if that ends the frame. */
bool websocket_frame_advance(struct websocket_frame *frame, size_t len);

/* As a server does. */
void websocket_frame_write_header(struct buffer *out, uint8_t first_byte, uint64_t len);
