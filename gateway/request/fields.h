/* Writes header fields. */
#pragma once

#include "common/base/buffer.h"
#include "gateway/http/head.h"

void field_write(struct buffer *out, struct slice name, struct slice value);

/* Content-Length or Transfer-Encoding, if the framing has one. */
void field_write_framing(struct buffer *out, enum http_framing framing, uint64_t length);

void field_write_number(struct buffer *out, uint64_t number);

#define FIELDS_FOR_WEBSOCKET SLICE("Connection: Upgrade\r\nUpgrade: websocket\r\n")
