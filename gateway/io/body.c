#include "gateway/io/body.h"

struct body body_of(const struct http_head *head)
{
    bool empty = head->framing == FRAMING_NONE ||
                 (head->framing == FRAMING_LENGTH && head->content_length == 0);

    return (struct body){.framing = head->framing,
                         .remaining = head->content_length,
                         .ended = empty,
                         .chunks.allows_padding = head->status != 0};
}

/* Steps over framing, to the next run of data or the end of the input. */
static int find_data(struct body *body, struct buffer *in)
{
    struct slice input = buffer_slice(in), data;

    if (body->framing != FRAMING_CHUNKED) {
        body->ready =
            body->framing == FRAMING_LENGTH ? slice_head(input, body->remaining).len : input.len;
        return 0;
    }
    if (chunk_decode(&body->chunks, &input, &data) < 0)
        return -EBADMSG;
    buffer_consume(in, buffer_len(in) - input.len - data.len);
    body->ready = data.len;
    body->ended = body->chunks.done;
    return 0;
}

int body_peek(struct body *body, struct stream *stream, struct slice *data)
{
    while (!body->ready && !body->ended) {
        ssize_t count = buffer_len(&stream->in) ? 1 : stream_fill(stream);

        if (count < 0)
            return (int)count;
        if (count == 0 && body->framing != FRAMING_UNTIL_CLOSE)
            return -ECONNRESET;
        if (count == 0)
            body->ended = true;
        else if (find_data(body, &stream->in) < 0)
            return -EBADMSG;
    }
    *data = slice_head(buffer_slice(&stream->in), body->ready);
    return body->ready > 0;
}

void body_consume(struct body *body, struct stream *stream, size_t len)
{
    buffer_consume(&stream->in, len);
    body->ready -= len;
    body->len += len;
    if (body->framing == FRAMING_LENGTH) {
        body->remaining -= len;
        body->ended = body->remaining == 0;
    }
}

bool body_discard(struct body *body, struct stream *stream)
{
    while (!body->ended && buffer_len(&stream->in)) {
        if (!body->ready && find_data(body, &stream->in) < 0)
            return false;
        body_consume(body, stream, body->ready);
    }
    return body->ended;
}
