/* Reads heads from upstream until the final one, and decides how the body will travel. */
#include "gateway/http/tidy.h"
#include "gateway/reply/rewrite.h"
#include "gateway/request/download.h"
#include "gateway/request/fields.h"
#include "gateway/request/inject.h"
#include "gateway/request/inspect.h"
#include "gateway/request/source.h"
#include "gateway/request/tunnel.h"
#include "gateway/request/upstream_head.h"
#include "gateway/upstream/proxy.h"

static struct mask *mask_of(const struct request *request)
{
    return request->credential ? request->credential->mask : request->download.filter.mask;
}

static struct rewrite rewrite_for(const struct routing *routing)
{
    const struct provider *provider = routing->route->provider;

    return (struct rewrite){provider ? &provider->upstream.url : &routing->route->upstream->url,
                            routing->target.authority, routing->prefix,
                            provider && provider->upload_calls.count ? &provider->uploads.url
                                                                     : NULL};
}

static void write_field(struct buffer *out, const struct routing *routing,
                        const struct http_header *header)
{
    if (!routing->route || !(HEADER_BIT(header->id) & REWRITTEN_HEADERS)) {
        field_write(out, header->name, header->value);
        return;
    }

    struct rewrite rewrite = rewrite_for(routing);

    buffer_append(out, header->name);
    buffer_append(out, SLICE(": "));
    rewrite_value(out, &rewrite, header);
    buffer_append(out, SLICE("\r\n"));
}

/* All that is upstream's in the head: not the framing, and not the empty line. */
static struct buffer *write_head(struct request *request, const struct http_head *reply)
{
    struct buffer *out = stream_output(&request->client->stream);
    size_t before = buffer_len(out);
    uint32_t dropped = HEADER_BIT(HEADER_CONTENT_LENGTH) |
                       (request->download.filter.rewrites ? FILTER_REWRITTEN_HEADERS : 0);

    buffer_append(out, SLICE("HTTP/1.1 "));
    field_write_number(out, reply->status);
    buffer_append(out, SLICE(" "));
    buffer_append(out, reply->reason);
    buffer_append(out, SLICE("\r\n"));
    for (size_t i = 0; i < reply->header_count; i++) {
        const struct http_header *header = &reply->headers[i];

        if (!header->hop_by_hop && !(HEADER_BIT(header->id) & dropped))
            write_field(out, &request->routing, header);
    }
    mask_apply(mask_of(request), out->data + out->start + before, buffer_len(out) - before);
    return out;
}

/* The gateway has answered Expect itself, and HTTP/1.0 knows no interim replies. */
static enum step pass_interim(struct request *request, const struct http_head *reply)
{
    if (reply->status != 100 && request->head->minor_version > 0)
        buffer_append(write_head(request, reply), SLICE("\r\n"));
    return client_yield(request->client);
}

static enum step switch_to_websocket(struct request *request, const struct http_head *reply)
{
    if (!request->head->websocket || !reply->websocket || !request->uploaded)
        return request_fail(request, REFUSAL_UPSTREAM_FAILED, 0,
                            "%s switched to a protocol that was not asked for",
                            request->destination.host->name);

    struct buffer *out = write_head(request, reply);

    buffer_append(out, FIELDS_FOR_WEBSOCKET);
    buffer_append(out, SLICE("\r\n"));
    request->lease->outcome.status = reply->status;
    request->client->tunnel = tunnel_new(request);
    return STEP_KEEP;
}

static enum http_framing choose_framing(const struct request *request,
                                        const struct http_head *reply)
{
    if (reply->framing == FRAMING_NONE ||
        (reply->framing == FRAMING_LENGTH && !request->download.filter.rewrites))
        return reply->framing;
    return request->head->minor_version > 0 ? FRAMING_CHUNKED : FRAMING_UNTIL_CLOSE;
}

/* NTLM and Negotiate authenticate a connection, and the pool serves every operator. */
static bool may_have_logged_in(const struct request *request)
{
    return !request->routing.route && http_head_has(request->head, HEADER_AUTHORIZATION);
}

/* A server that ignores a body reads it as the start of the next request, and that one's credential
 * as more of the same (RFC 9110 section 9.3.1). Only a write that succeeded has surely read it. */
static bool may_have_left_body_unread(const struct request *request, const struct http_head *reply)
{
    if (request->head->framing != FRAMING_CHUNKED && request->head->content_length == 0)
        return false;
    return reply->status / 100 != 2 ||
           !(request_method_is(request, "POST") || request_method_is(request, "PUT") ||
             request_method_is(request, "PATCH"));
}

static enum step begin_reply(struct request *request, const struct http_head *reply)
{
    struct download *download = &request->download;
    struct buffer *out = write_head(request, reply);

    download->body = body_of(reply);
    download->framing = choose_framing(request, reply);
    download->reusable = reply->keep_alive && !may_have_logged_in(request) &&
                         !may_have_left_body_unread(request, reply);

    /* RFC 9110 section 8.6: without a body, the length still says what a GET would bring. */
    bool states_length = reply->framing == FRAMING_NONE && reply->status != 204 &&
                         http_head_has(reply, HEADER_CONTENT_LENGTH) && !download->filter.rewrites;

    field_write_framing(out, states_length ? FRAMING_LENGTH : download->framing,
                        reply->content_length);
    request_end_head(request, reply->status, download->framing != FRAMING_UNTIL_CLOSE);

    if (reply->status == 401)
        inject_rejected(request);
    inject_release(request);
    request->source.keeping = false;
    if (request->uploaded) { /* A stream may last long, so it keeps no more than it needs. */
        source_release(request);
        inspect_end(request);
    }
    return STEP_AGAIN;
}

/* Its coding is part of what was stored, and of its checksum. It cannot hold a signature that was
 * made only for this request. */
static bool is_encoded_object(const struct route *route, const struct http_head *reply)
{
    return route->is_object_store && reply->status / 100 == 2 &&
           http_head_has(reply, HEADER_CONTENT_ENCODING);
}

/* A proxy quotes the request, Proxy-Authorization included, in error pages and to TRACE. */
static struct mask *proxy_mask_for(const struct request *request, const struct http_head *reply)
{
    const struct secret *credentials = request->snapshot->proxy_credentials;

    if (!credentials || !destination_takes_absolute_form(&request->destination) ||
        (reply->status < 400 && !request_method_is(request, "TRACE")))
        return NULL;
    return proxy_mask_new(credentials);
}

static void on_figures(void *context)
{
    struct request *request = context;

    bill_update(&request->bill, meter_read(request->download.filter.meter));
}

static int begin_filter(struct request *request, const struct http_head *reply, struct mask *mask,
                        struct error *error)
{
    const struct provider *provider = request->routing.route->provider;
    const struct reading *reading = &request->reading;
    struct reply_filter *filter = &request->download.filter;
    struct rewrite rewrite = rewrite_for(&request->routing);
    struct filter_plan plan = {
        .mask = mask,
        .api = reading->api,
        /* A call that is free may yet bring the figures of one that ran in the background. */
        .meters = provider->usage != USAGE_NONE && (reading->cost || reading->api->calls.count),
        .is_output = reading->cost == COST_TOKENS,
        .is_batch = reading->cost == COST_BATCH,
        .rewrite = reading->api->edits_replies && reading->cost != COST_TOKENS ? &rewrite : NULL,
        .lists_tools = provider->mcp,
        .tools_shown = request->lease->tools_shown,
        .tools_hidden = request->lease->tools_hidden,
    };
    int status = reply_filter_begin(filter, reply, &plan, error);

    request_open_bill(request);
    if (filter->meter) {
        filter->meter->on_news = on_figures;
        filter->meter->context = request;
    }
    return status;
}

static enum step take_head(struct request *request, const struct http_head *reply)
{
    const struct route *route = request->routing.route;
    struct error error;

    if (reply->status < 200 && reply->status != 101)
        return pass_interim(request, reply);
    if (reply->status == 407)
        return request_fail(request, REFUSAL_UPSTREAM_FAILED, 0,
                            "a proxy answered 407; check gateway.upstream_proxy");

    /* No key goes through a proxy in the clear, so there is never a second mask. */
    AUTO(mask_unref) struct mask *proxy_mask = proxy_mask_for(request, reply);

    if (reply_is_filtered(request) && !is_encoded_object(route, reply)) {
        if (begin_filter(request, reply, proxy_mask ?: mask_of(request), &error) < 0)
            return request_fail(request, REFUSAL_UPSTREAM_FAILED, 0, "%s", error.message);
    } else if (proxy_mask) { /* A coding other than gzip is taken for the origin's, and passes. */
        reply_filter_begin(&request->download.filter, reply, &(struct filter_plan){proxy_mask},
                           &error);
    }
    return reply->status == 101 ? switch_to_websocket(request, reply) : begin_reply(request, reply);
}

/* Gives the head's length, -EAGAIN, -EBADMSG, or how the connection ended. */
static long read_head(struct request *request, struct http_head *reply, struct buffer *tidied)
{
    struct stream *upstream = &request->upstream->stream;
    struct download *download = &request->download;

    /* Interim replies must not pile up before a client that reads none. */
    if (buffer_len(&request->client->stream.out) && stream_flush(&request->client->stream) < 0)
        return -EAGAIN;
    for (;;) {
        struct slice bytes = buffer_slice(&upstream->in);
        long len = 0;

        if (bytes.len > download->head_seen) {
            download->heard = true;
            len = http_response_read(bytes, download->head_seen, request_method_is(request, "HEAD"),
                                     reply, tidied);
        }
        download->head_seen = len ? 0 : bytes.len;
        if (len)
            return len;
        if ((len = stream_fill(upstream)) <= 0)
            return len ?: -ECONNRESET;
    }
}

static enum step keep_waiting(struct request *request)
{
    if (!request->timed_out)
        return STEP_WAIT;
    return request_fail(request, REFUSAL_UPSTREAM_TIMEOUT, 0,
                        "%s was silent for %s; see gateway.silence_timeout",
                        request->destination.host->name,
                        clock_format_duration(request_settings(request)->silence_timeout).text);
}

int download_head(struct request *request, enum step *step)
{
    struct buffer *in = &request->upstream->stream.in;
    AUTO(buffer_release) struct buffer tidied = {.sensitive = true};
    struct http_head reply;

    reply.fault.reason = "";

    long len = read_head(request, &reply, &tidied);

    if (len == -EAGAIN) {
        *step = keep_waiting(request);
    } else if (len == -EBADMSG) {
        *step = request_fail(request, REFUSAL_UPSTREAM_FAILED, 0, "%s sent a malformed reply: %s",
                             request->destination.host->name, reply.fault.reason);
    } else if (len > 0) {
        *step = take_head(request, &reply);
        buffer_consume(in, len);
    } else {
        return (int)len;
    }
    return 0;
}
