#include "gateway/io/stream.h"

#include <sys/socket.h>

#include "gateway/io/tls.h"

#define SMALLEST_READ ((size_t)4096)

ssize_t stream_receive(struct stream *stream, void *bytes, size_t len)
{
    struct watch *watch = &stream->watch;

    if (!watch->readable)
        return -EAGAIN;

    ssize_t count = recv(watch->fd, bytes, len, 0);

    if (count < 0) {
        watch->readable = errno != EAGAIN;
        return -errno;
    }
    /* A short read emptied the socket (epoll(7)), but a FIN behind it brings no second edge. */
    if (count > 0 && (size_t)count < len && !watch->peer_closed)
        watch->readable = false;
    return count;
}

ssize_t stream_send(struct stream *stream, const void *bytes, size_t len)
{
    if (!stream->watch.writable)
        return -EAGAIN;

    ssize_t count = send(stream->watch.fd, bytes, len, MSG_NOSIGNAL);

    if (count < 0) {
        stream->watch.writable = errno != EAGAIN;
        return -errno;
    }
    stream->sent += count;
    return count;
}

ssize_t stream_fill(struct stream *stream)
{
    if (!stream->watch.readable && !(stream->tls && tls_has_input(stream)))
        return -EAGAIN;

    struct buffer *in = pool_lend(&stream->in);
    char *room = buffer_reserve(in, SMALLEST_READ);
    size_t len = in->capacity - in->end;
    ssize_t count = stream->tls ? tls_read(stream, room, len) : stream_receive(stream, room, len);

    if (count > 0)
        buffer_commit(in, count);
    return count;
}

int stream_flush(struct stream *stream)
{
    while (buffer_len(&stream->out)) {
        struct slice bytes = buffer_slice(&stream->out);
        ssize_t count =
            stream->tls ? tls_write(stream, bytes) : stream_send(stream, bytes.ptr, bytes.len);

        if (count < 0)
            return count;
        buffer_consume(&stream->out, count);
    }
    pool_reclaim(&stream->out);
    return 0;
}

void stream_rest(struct stream *stream)
{
    if (!buffer_len(&stream->in))
        pool_reclaim(&stream->in);
    if (!buffer_len(&stream->out))
        pool_reclaim(&stream->out);
}

void stream_half_close(struct stream *stream)
{
    if (stream->tls)
        tls_notify_close(stream);
    shutdown(stream->watch.fd, SHUT_WR);
}

void stream_abort(struct stream *stream)
{
    struct linger at_once = {.l_onoff = 1};

    setsockopt(stream->watch.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

void stream_close(struct stream *stream)
{
    tls_release(stream);
    watch_close(&stream->watch);
    pool_reclaim(&stream->in);
    pool_reclaim(&stream->out);
}
