/* Meters and redacts the messages inside a server's WebSocket frames (RFC 6455 §5). */
#pragma once

#include "gateway/reply/meter.h"
#include "gateway/reply/redact.h"

struct websocket_filter *websocket_filter_new(const struct mask *mask);
void websocket_filter_free(struct websocket_filter *filter); /* Takes NULL. */

/* -EBADMSG for a frame whose contents could not be read: a compressed or masked one. `meter` may
 * be NULL. */
int websocket_filter_feed(struct websocket_filter *filter, struct meter *meter, struct slice input,
                          struct buffer *out);

bool websocket_filter_is_between_messages(const struct websocket_filter *filter);
