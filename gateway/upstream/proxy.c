#include "gateway/upstream/proxy.h"

#include "common/base/text.h"
#include "gateway/http/head.h"

void proxy_write_authorization(struct buffer *out, const struct secret *credentials)
{
    if (!credentials)
        return;
    out->sensitive = true;
    buffer_append(out, SLICE("Proxy-Authorization: Basic "));
    base64_encode(out, secret_slice(credentials));
    buffer_append(out, SLICE("\r\n"));
}

struct mask *proxy_mask_new(const struct secret *credentials)
{
    AUTO(buffer_release) struct buffer encoded = {.sensitive = true};

    base64_encode(&encoded, secret_slice(credentials));
    return mask_new((struct slice[]){buffer_slice(&encoded), secret_slice(credentials)}, 2);
}

void proxy_ask_for_tunnel(struct stream *stream, const struct host *host, uint16_t port,
                          const struct secret *credentials)
{
    struct address_text target = host_port_format(host->name, port);
    struct buffer *out = stream_output(stream);

    buffer_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.text, target.text);
    proxy_write_authorization(out, credentials);
    buffer_append(out, SLICE("\r\n"));
}

static int judge(const struct http_head *reply, struct error *error)
{
    if (reply->status == 407)
        return error_set(error, EACCES,
                         "the upstream proxy answered 407; check its credentials_file");
    if (reply->status / 100 != 2)
        return error_set(error, EACCES, "the upstream proxy answered %u", reply->status);
    return 0;
}

int proxy_await_tunnel(struct stream *stream, struct error *error)
{
    struct http_head reply;
    ssize_t status = stream_flush(stream);

    stream->out.sensitive &= status != 0;
    while (status == 0) {
        long len = http_response_parse(buffer_slice(&stream->in), 0, true, &reply);

        if (len < 0)
            return error_set(error, EBADMSG, "the upstream proxy's answer is malformed: %s",
                             reply.fault.reason);
        buffer_consume(&stream->in, len);
        if (len > 0)
            return judge(&reply, error);

        ssize_t count = stream_fill(stream);

        status = count > 0 ? 0 : count ?: -ECONNRESET;
    }
    if (status == -EAGAIN)
        return -EAGAIN;
    return error_set(error, (int)-status, "the upstream proxy did not answer: %m");
}
