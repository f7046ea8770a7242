#include "gateway/upstream/exchange.h"

#include "common/base/memory.h"
#include "gateway/http/tidy.h"
#include "gateway/io/body.h"
#include "gateway/links/credential.h"

#define REPLY_MAX ((size_t)1024 * 1024) /* GitHub lists each repository that the token covers. */

struct token_exchange {
    json_t *description;
    struct url url;
    struct destination destination;
    struct timer timer;
    struct dial *dial;
    struct connection *connection;
    unsigned status; /* 0 until the head has come. */
    struct body body;
    struct buffer reply;
};

struct token_exchange *exchange_new(json_t *description, const struct snapshot *snapshot,
                                    const struct route *route, struct task *owner)
{
    struct token_exchange *exchange = NEW(struct token_exchange);

    exchange->description = description;
    exchange->destination =
        (struct destination){.snapshot = snapshot,
                             .host = &exchange->url.host,
                             .key.may_be_private = route->upstream->may_be_private,
                             .tls = true,
                             .roots = route->roots,
                             .fresh = true};
    exchange->reply.sensitive = true;
    exchange->timer.task = owner;
    return exchange;
}

static int write_request(struct token_exchange *exchange, struct error *error)
{
    struct stream *stream = &exchange->connection->stream;
    const char *body = json_string_value(json_object_get(exchange->description, "body")) ?: "";
    const struct url *url = &exchange->url;
    AUTO(free) struct directive *headers = NULL;
    size_t count = 0;

    if (credential_parse_headers(json_object_get(exchange->description, "headers"), &headers,
                                 &count) < 0)
        return error_set(error, EBADMSG, "vaultd described it with a malformed header");
    stream->in.sensitive = stream->out.sensitive = true;

    struct buffer *out = stream_output(stream);

    buffer_printf(out, "POST %s%.*s%s%.*s HTTP/1.1\r\nHost: %s\r\n", url->path.len ? "" : "/",
                  SLICE_ARG(url->path), url->query.len ? "?" : "", SLICE_ARG(url->query),
                  url_authority(url).text);
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s: %s\r\n", headers[i].name.ptr, headers[i].value.ptr);
    buffer_printf(out, "Connection: close\r\nContent-Length: %zu\r\n\r\n%s", strlen(body), body);
    return 0;
}

static int connect_and_ask(struct token_exchange *exchange, struct dial_failure *failure)
{
    const char *url = json_string_value(json_object_get(exchange->description, "url"));

    if (!exchange->dial) {
        if (url_parse(slice_of(url), &exchange->url, &failure->error) < 0 || !exchange->url.tls)
            return error_set(&failure->error, EINVAL, "its URL must be https://");
        exchange->destination.key.port = exchange->url.port;
    }

    int status = dial_advance(&exchange->dial, &exchange->destination, exchange->timer.task,
                              &exchange->connection, failure);

    if (status < 0)
        return status;
    timer_start(&exchange->timer, exchange->destination.snapshot->config->gateway.connect_timeout);
    return write_request(exchange, &failure->error);
}

static int read_head(struct token_exchange *exchange, struct stream *stream)
{
    AUTO(buffer_release) struct buffer tidied = {0};
    struct http_head head;

    while (exchange->status < 200) {
        long len = http_response_read(buffer_slice(&stream->in), 0, false, &head, &tidied);

        if (len > 0) {
            exchange->status = head.status;
            exchange->body = body_of(&head);
            buffer_consume(&stream->in, len);
        } else if (len < 0 || (len = stream_fill(stream)) <= 0) {
            return (int)len ?: -ECONNRESET;
        }
    }
    return 0;
}

static int read_body(struct token_exchange *exchange, struct stream *stream)
{
    struct slice data;
    int status;

    while ((status = body_peek(&exchange->body, stream, &data)) > 0) {
        if (buffer_len(&exchange->reply) + data.len > REPLY_MAX)
            return -EMSGSIZE;
        buffer_append(&exchange->reply, data);
        body_consume(&exchange->body, stream, data.len);
    }
    return status;
}

static int converse(struct token_exchange *exchange, struct dial_failure *failure)
{
    struct stream *stream = &exchange->connection->stream;
    int status = stream_flush(stream) ?: read_head(exchange, stream) ?: read_body(exchange, stream);

    if (status == -EAGAIN && timer_expired(&exchange->timer)) {
        failure->refusal = REFUSAL_UPSTREAM_TIMEOUT;
        status = -ETIMEDOUT;
    }
    if (status == 0 || status == -EAGAIN)
        return status;
    return error_set(&failure->error, -status, "%s gave no usable answer: %m",
                     exchange->url.host.name);
}

int exchange_advance(struct token_exchange *exchange, struct fetched_token *token,
                     struct dial_failure *failure)
{
    failure->refusal = REFUSAL_UPSTREAM_FAILED;

    int status = exchange->connection ? 0 : connect_and_ask(exchange, failure);

    if (status == 0)
        status = converse(exchange, failure);
    if (status == 0)
        status = token_reply_parse(exchange->description, exchange->status,
                                   buffer_slice(&exchange->reply), token, &failure->error);
    if (status < 0 && status != -EAGAIN)
        error_prefix(&failure->error, "the token exchange failed");
    return status;
}

void exchange_free(struct token_exchange *exchange)
{
    if (!exchange)
        return;
    dial_free(exchange->dial);
    connection_free(exchange->connection);
    timer_release(&exchange->timer);
    buffer_release(&exchange->reply);
    free(exchange);
}
