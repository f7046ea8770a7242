#include "gateway/request/refuse.h"

#include "common/base/text.h"

static const uint16_t statuses[REFUSAL_COUNT] = {
    [REFUSAL_BAD_REQUEST] = 400,      [REFUSAL_INVALID_TOKEN] = 401,
    [REFUSAL_UNKNOWN_ROUTE] = 404,    [REFUSAL_TOO_LARGE] = 413,
    [REFUSAL_RATE_LIMITED] = 429,     [REFUSAL_NOT_IMPLEMENTED] = 501,
    [REFUSAL_UPSTREAM_FAILED] = 502,  [REFUSAL_VAULT_UNAVAILABLE] = 503,
    [REFUSAL_UPSTREAM_TIMEOUT] = 504, [REFUSAL_INTERRUPTED] = 503,
};

static uint16_t status_of(const struct refusal_reply *reply)
{
    if (reply->refusal == REFUSAL_INVALID_TOKEN && reply->proxied)
        return 407;
    return reply->status ?: statuses[reply->refusal] ?: 403;
}

void refusal_describe(struct buffer *out, enum refusal refusal, struct slice message)
{
    buffer_printf(out, "%s: ", refusal_code(refusal));
    text_escape(out, message.len ? message : SLICE("see `tower log`"));
}

/* Each SDK finds the message where its own provider would have put it. */
static json_t *describe_in_json(const struct refusal_reply *reply)
{
    const char *code = refusal_code(reply->refusal);
    AUTO(buffer_release) struct buffer text = {0};

    refusal_describe(&text, reply->refusal, reply->message);

    const char *message = buffer_string(&text);

    return json_pack("{s:s, s:s, s:{s:s, s:s, s:s}}", "type", "error", "message", message, "error",
                     "type", code, "code", code, "message", message);
}

void refusal_write_event(struct buffer *out, const struct refusal_reply *reply)
{
    AUTO(json_decref) json_t *event = describe_in_json(reply);

    json_object_set_new(event, "status", json_integer(status_of(reply)));
    json_append(out, event);
}

static void write_body(struct buffer *body, const struct refusal_reply *reply)
{
    AUTO(json_decref) json_t *object = reply->plain_text ? NULL : describe_in_json(reply);
    size_t len = json_dumpb(object, NULL, 0, 0);

    if (object)
        buffer_commit(body, json_dumpb(object, buffer_reserve(body, len), len, 0));
    else
        refusal_describe(body, reply->refusal, reply->message);
    buffer_append(body, SLICE("\n"));
}

static void write_advice(struct buffer *out, uint16_t status, uint32_t retry_after)
{
    if (status == 401)
        buffer_append(out, SLICE("WWW-Authenticate: Basic realm=\"tower\"\r\n"));
    else if (status == 407)
        buffer_append(out, SLICE("Proxy-Authenticate: Basic realm=\"tower\"\r\n"));
    else if (status == 429)
        buffer_printf(out, "Retry-After: %u\r\n", retry_after ?: 1);

    /* SDKs retry every 5xx unless they are told that it is no use. */
    if (status != 408 && status != 429 && status < 502)
        buffer_append(out, SLICE("X-Should-Retry: false\r\nStripe-Should-Retry: false\r\n"));
}

uint16_t refusal_write(struct buffer *out, const struct refusal_reply *reply)
{
    const char *code = refusal_code(reply->refusal);
    AUTO(buffer_release) struct buffer body = {0};
    uint16_t status = status_of(reply);

    write_body(&body, reply);
    /* The reason phrase is all that most clients show of a refused CONNECT. */
    buffer_printf(out,
                  "HTTP/1.1 %u %s\r\nTower-Error: %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                  "Connection: %s\r\n",
                  status, code, code,
                  reply->plain_text ? "text/plain; charset=utf-8" : "application/json",
                  buffer_len(&body), reply->closes ? "close" : "keep-alive");
    write_advice(out, status, reply->retry_after);
    buffer_append(out, SLICE("\r\n"));
    if (!reply->head_only)
        buffer_append(out, buffer_slice(&body));
    return status;
}
