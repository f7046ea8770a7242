#include "gateway/request/upstream_head.h"

#include <ctype.h>

#include "gateway/request/fields.h"
#include "gateway/upstream/proxy.h"

/* The gateway writes or answers these itself, or they would get round a rule. */
#define NEVER_FORWARDED                                                                            \
    (HEADER_BIT(HEADER_HOST) | HEADER_BIT(HEADER_CONTENT_LENGTH) | HEADER_BIT(HEADER_EXPECT) |     \
     HEADER_BIT(HEADER_OVERRIDE))

bool reply_is_filtered(const struct request *request)
{
    const struct provider *provider =
        request->routing.route ? request->routing.route->provider : NULL;

    return provider &&
           ((provider->redact && provider->inject) || provider->usage != USAGE_NONE ||
            provider->mcp || request->reading.api->request || request->reading.api->edits_replies);
}

/* What was read as JSON in UTF-8 must not be taken for a form, or for UTF-7. */
static bool needs_json_type(const struct request *request)
{
    struct slice parameter, rest = http_head_value(request->head, HEADER_CONTENT_TYPE);

    if (!request->reading.is_json)
        return false;
    slice_cut(rest, ';', &parameter, &rest);
    return reply_format_of(parameter) != FORMAT_JSON ||
           (rest.len && !slice_equal_nocase(http_trim(rest), SLICE("charset=utf-8")));
}

bool upstream_head_forwards(const struct request *request, const struct http_header *header)
{
    enum request_path path = request->routing.asked.path;
    uint32_t bit = HEADER_BIT(header->id);

    if (header->hop_by_hop || (bit & NEVER_FORWARDED))
        return false;
    if (path == PATH_REGION)
        return true;
    /* In a call to a provider even a key of the runtime's own goes: with it, data could leave to
     * its account. */
    if ((bit & TOKEN_HEADERS) && (path == PATH_PROVIDER || token_in_header(header)))
        return false;
    if ((bit & FILTER_DROPPED_REQUEST_HEADERS) && reply_is_filtered(request))
        return false;
    if (header->id == HEADER_CONTENT_TYPE && needs_json_type(request))
        return false;
    return !route_finds_token_in(&request->routing, header->value) &&
           !credential_sets_header(request->credential, header->name);
}

void upstream_head_write_path(struct buffer *out, const struct request *request)
{
    const struct routing *routing = &request->routing;
    struct slice key = request->credential ? request->credential->path : SLICE("");
    struct slice base = routing->route ? routing->route->upstream->url.path : SLICE("");

    buffer_append(out, base);
    buffer_append(out, key);
    buffer_append(out, base.len || key.len || routing->path.len ? routing->path : SLICE("/"));
}

/* RFC 3986 section 2.3. */
static void write_escaped(struct buffer *out, struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = text.ptr[i];

        if (isalnum(byte) || strchr("-._~", byte))
            buffer_append(out, (struct slice){&text.ptr[i], 1});
        else
            buffer_printf(out, "%%%02X", byte);
    }
}

static bool sets_parameter(const struct credential *credential, struct slice parameter)
{
    struct slice name, value;

    slice_cut(parameter, '=', &name, &value);
    for (size_t i = 0; i < credential->query_count; i++)
        if (slice_equal(credential->query[i].name, name))
            return true;
    return false;
}

static void write_query_with(struct buffer *out, struct slice query,
                             const struct credential *credential)
{
    struct slice separator = SLICE("?"), parameter;

    while (query.len) {
        slice_cut(query, '&', &parameter, &query);
        if (sets_parameter(credential, parameter))
            continue;
        buffer_append(out, separator);
        buffer_append(out, parameter);
        separator = SLICE("&");
    }
    for (size_t i = 0; i < credential->query_count; i++) {
        buffer_append(out, separator);
        write_escaped(out, credential->query[i].name);
        buffer_append(out, SLICE("="));
        write_escaped(out, credential->query[i].value);
        separator = SLICE("&");
    }
}

static void write_query(struct buffer *out, const struct request *request)
{
    const struct http_target *target = &request->routing.target;
    const struct frame_request *asked = &request->routing.asked;
    struct slice query = asked->path == PATH_REGION ? target->query : asked->query;

    if (request->credential && request->credential->query_count) {
        write_query_with(out, query, request->credential);
    } else if (query.len || (target->has_query && !target->query.len)) {
        buffer_append(out, SLICE("?"));
        buffer_append(out, query);
    }
}

static void write_authority(struct buffer *out, const struct routing *routing)
{
    const struct http_target *target = &routing->target;
    struct url url = {routing->adds_tls, target->host, target->port};

    if (routing->route)
        buffer_append(out, slice_of(routing->route->authority));
    else
        buffer_append(out, slice_of(url_authority(&url).text));
}

static void write_start(struct buffer *out, const struct request *request)
{
    bool absolute = destination_takes_absolute_form(&request->destination);

    buffer_append(out, request->head->method);
    buffer_append(out, absolute ? SLICE(" http://") : SLICE(" "));
    if (absolute)
        write_authority(out, &request->routing);
    upstream_head_write_path(out, request);
    write_query(out, request);
    buffer_append(out, SLICE(" HTTP/1.1\r\nHost: "));
    write_authority(out, &request->routing);
    buffer_append(out, SLICE("\r\n"));
    if (absolute)
        proxy_write_authorization(out, request->snapshot->proxy_credentials);
}

void upstream_head_write(struct buffer *out, const struct request *request)
{
    const struct credential *credential = request->credential;
    const struct http_head *head = request->head;

    out->sensitive = credential != NULL;
    write_start(out, request);
    for (size_t i = 0; i < head->header_count; i++)
        if (upstream_head_forwards(request, &head->headers[i]))
            field_write(out, head->headers[i].name, head->headers[i].value);
    for (size_t i = 0; credential && i < credential->header_count; i++)
        field_write(out, credential->headers[i].name, credential->headers[i].value);

    if (needs_json_type(request))
        field_write(out, SLICE("Content-Type"), SLICE("application/json"));
    if (reply_is_filtered(request))
        buffer_append(out, FILTER_ADDED_REQUEST_HEADERS);
    if (head->websocket)
        buffer_append(out, FIELDS_FOR_WEBSOCKET);
    field_write_framing(out, head->framing, head->content_length);
    buffer_append(out, SLICE("\r\n"));
}
