/* Meters and redacts the messages inside a server's WebSocket frames (RFC 6455 §5). */
#pragma once

#include "gateway/reply/meter.h"
#include "gateway/reply/redact.h"

#define WEBSOCKET_HEADER_MAX 10 /* A server's frames have no masking key. */

/* Set the masks of both redactors and zero the rest. It owns nothing. */
struct websocket_filter {
    struct redactor data, control;
    uint64_t remaining; /* Of the current frame's payload. */
    char header[WEBSOCKET_HEADER_MAX];
    uint8_t header_len;
    bool in_payload;
    bool in_message; /* A fragment has come, and the final one has not. */
};

/* -EBADMSG for a frame whose contents could not be read: a compressed or masked one. */
int websocket_filter_feed(struct websocket_filter *filter, struct meter *meter, struct slice input,
                          struct buffer *out);
