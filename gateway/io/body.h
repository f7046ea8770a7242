/* Reads a message's body from a stream, without its framing and without copying. */
#pragma once

#include "gateway/http/chunked.h"
#include "gateway/http/head.h"
#include "gateway/io/stream.h"

struct body {
    enum http_framing framing;
    uint64_t remaining; /* Of a Content-Length. */
    struct chunk_decoder chunks;
    size_t ready; /* Data at the front of the stream's input. */
    uint64_t len; /* Consumed so far. */
    bool ended;
};

struct body body_of(const struct http_head *head);

/* Gives 1 and some data, 0 at the end, -EAGAIN, -EBADMSG for bad framing, or another negative errno
 * if the stream ends too soon. The data lasts until it is consumed. */
int body_peek(struct body *body, struct stream *stream, struct slice *data);
void body_consume(struct body *body, struct stream *stream, size_t len);

/* Skips the rest if all of it has arrived, and says whether it had. */
bool body_discard(struct body *body, struct stream *stream);
