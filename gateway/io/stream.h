/* A TCP connection, plain or TLS, with a queue of bytes each way.
 *
 * It remembers what epoll and short reads have said, and makes no system call that is known to
 * give EAGAIN. After -EAGAIN from any function here, the watch's task is woken when to go on. */
#pragma once

#include <openssl/types.h>

#include "common/net/address.h"
#include "gateway/io/loop.h"
#include "gateway/io/pool.h"

struct stream {
    struct watch watch;
    SSL *tls;
    struct buffer in, out;
    uint64_t sent; /* Bytes that the kernel has taken. */
};

/* Appends to `in`. Gives the count, 0 at the end, or a negative errno. */
ssize_t stream_fill(struct stream *stream);

/* Append here, then flush. */
static inline struct buffer *stream_output(struct stream *stream)
{
    return pool_lend(&stream->out);
}

/* Gives 0 once `out` is empty, or a negative errno. */
int stream_flush(struct stream *stream);

/* Gives empty queues back to the pool. Call it before sleeping. */
void stream_rest(struct stream *stream);

/* Sends the end of the stream. Reading goes on. */
void stream_half_close(struct stream *stream);

/* Makes the coming close a reset, which no peer mistakes for a proper end. */
void stream_abort(struct stream *stream);

void stream_close(struct stream *stream);

/* The socket itself, below TLS. Each gives a count or a negative errno. */
ssize_t stream_receive(struct stream *stream, void *bytes, size_t len);
ssize_t stream_send(struct stream *stream, const void *bytes, size_t len);
