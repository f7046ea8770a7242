#include "gateway/reading/reading.h"

#include <ctype.h>
#include <sys/param.h>

#include "common/base/memory.h"
#include "common/net/url_path.h"
#include "common/wire/method_override.h"
#include "gateway/http/decoder.h"
#include "gateway/reply/meter.h"

/* Providers add a prompt of their own, for tools and the like, that no request shows. */
#define BOUND_MIN 8192
#define DECODED_STEP ((size_t)16 * 1024)
#define STEPS_PER_FEED 16

/* The segment after the first of `names`, without a custom method such as ":generateContent". */
static struct slice segment_after(struct slice path, const struct string_list *names)
{
    struct slice segment, rest;

    while (names->count && slice_cut(path, '/', &segment, &path))
        for (size_t i = 0; i < names->count; i++)
            if (slice_equal_nocase(segment, slice_of(names->items[i]))) {
                slice_cut(path, '/', &segment, &rest);

                const char *colon = memrchr(segment.ptr, ':', segment.len);
                return slice_head(segment, colon ? (size_t)(colon - segment.ptr) : segment.len);
            }
    return SLICE("");
}

/* Escapes are decoded as in a path. What that refuses stays as it is, and so matches no rule. */
static struct slice unescape(struct slice text, struct buffer *storage)
{
    struct slice plain;
    const char *reason;

    buffer_printf(storage, "/%.*s", SLICE_ARG(text));

    char *room = buffer_reserve(storage, buffer_len(storage));

    return http_path_normalise(buffer_slice(storage), room, &plain, &reason) < 0
               ? text
               : slice_skip(plain, 1);
}

static void find_model_in_target(struct reading *reading, const struct frame_request *asked)
{
    const struct api *api = reading->api;
    struct slice name, value;

    model_is_named(&reading->findings, api, segment_after(asked->normalised, &api->model_after));
    for (struct slice rest = asked->query; rest.len && api->model_parameters.count;) {
        AUTO(buffer_release) struct buffer plain_name = {0}, plain_value = {0};

        slice_cut(rest, '&', &value, &rest);
        slice_cut(value, '=', &name, &value);
        if (string_list_has(&api->model_parameters, unescape(name, &plain_name)))
            model_is_named(&reading->findings, api, unescape(value, &plain_value));
    }
}

/* A server that cuts or decodes the path further could take it for another call's. */
static bool is_plain_path(struct slice path)
{
    for (size_t i = 0; i < path.len; i++)
        if (!isgraph((uint8_t)path.ptr[i]) || strchr("?#;%\\", path.ptr[i]))
            return false;
    return true;
}

static void choose_cost(struct reading *reading, const struct provider *provider,
                        const struct http_head *head, struct slice path)
{
    static const char *batches[] = {"batches"};
    bool acts = head->websocket || reading->findings.wants.counts[WANT_METHOD] ||
                slice_equal(head->method, SLICE("POST"));
    const struct api_call *call = NULL;
    AUTO(buffer_release) struct buffer storage = {0};

    reading->api = provider->apis.items[0];
    for (size_t i = 0; i < provider->apis.count && !call; i++) {
        const struct api *api = provider->apis.items[i];

        if (api->calls.count &&
            (call = api_calls_find(&api->calls, acts ? SLICE("POST") : head->method,
                                   http_path_fold(path, &storage))))
            reading->api = api;
    }
    if (call && (call->cost == COST_TOKENS || is_plain_path(path)))
        reading->cost = call->cost;
    else if (acts)
        reading->cost = provider->usage == USAGE_EXPECTED && !reading->api->calls.count
                            ? COST_TOKENS
                            : COST_REPORTED;
    if (reading->cost == COST_BATCH)
        reading->batch = segment_after(path, &(struct string_list){batches, 1});
}

static bool is_push(struct slice path)
{
    struct slice last = path;

    while (path.len)
        slice_cut(path, '/', &last, &path);
    return slice_starts_with_nocase(last, SLICE("git-receive-pack"));
}

static struct body_reader *choose_reader(struct reading *reading, const struct provider *provider,
                                         struct reading_needs needs, const struct http_head *head,
                                         struct slice path)
{
    struct findings *findings = &reading->findings;
    struct slice type = http_head_value(head, HEADER_CONTENT_TYPE);
    bool is_multipart = slice_starts_with_nocase(type, SLICE("multipart/"));

    if (needs.pushes && is_push(path))
        return push_reader_new(findings);
    if (reading->cost == COST_UPLOAD)
        return NULL;
    reading->is_json = provider->mcp || (reading->api->request && !is_multipart);
    if (provider->mcp)
        return mcp_reader_new(findings);
    if (reading->api->request)
        return is_multipart ? form_reader_new(findings, type, provider, reading->api)
                            : model_reader_new(findings, provider, reading->api, false);
    if (!needs.forms || !slice_equal(head->method, SLICE("POST")))
        return NULL;
    if (is_multipart)
        return form_reader_new(findings, type, provider, NULL);
    /* Rack takes a body without a type for a form. */
    return !type.len || slice_starts_with_nocase(type, SLICE("application/x-www-form-urlencoded"))
               ? urlencoded_reader_new(findings)
               : NULL;
}

static size_t count_headers(const struct http_head *head, enum header_id id, bool *is_dropped)
{
    size_t count = 0;

    for (size_t i = 0; i < head->header_count; i++)
        if (head->headers[i].id == id) {
            count++;
            *is_dropped |= head->headers[i].hop_by_hop;
        }
    return count;
}

/* The provider must be told of the same type and coding that the body is read by. */
static const char *check_head(const struct http_head *head)
{
    bool is_dropped = false;

    count_headers(head, HEADER_CONTENT_ENCODING, &is_dropped);
    return count_headers(head, HEADER_CONTENT_TYPE, &is_dropped) > 1 || is_dropped
               ? "Content-Type is repeated, or Connection names it or Content-Encoding"
               : NULL;
}

void reading_begin(struct reading *reading, const struct provider *provider,
                   struct reading_needs needs, const struct http_head *head,
                   const struct frame_request *asked)
{
    struct findings *findings = &reading->findings;
    struct slice name;

    override_in_query(asked->query, &findings->wants);
    if (provider->mcp && head->websocket)
        findings->fault = "MCP is read over HTTP, and not over a WebSocket";
    choose_cost(reading, provider, head, asked->normalised);
    if (reading->cost >= COST_REPORTED)
        find_model_in_target(reading, asked);
    if (head->framing == FRAMING_CHUNKED || head->content_length) {
        reading->reader = choose_reader(reading, provider, needs, head, asked->normalised);
        if (reading->reader || needs.forms)
            findings->fault = findings->fault ?: check_head(head);
    }
    findings->complete = !reading->reader;
    if (!reading->reader) {
        findings->size = findings->text_len = head->content_length;
        findings->has_unseen = head->framing == FRAMING_CHUNKED;
        return;
    }

    enum coding coding = coding_of(head, &name);

    if (coding == CODING_UNKNOWN)
        findings->fault = "its Content-Encoding is not one of gzip, deflate and zstd";
    else if (coding)
        reading->decoder = decoder_new(coding);
    reading->has_large_window = coding == CODING_ZSTD;
}

void reading_begin_message(struct reading *reading, const struct provider *provider,
                           const struct api *api)
{
    reading_release(reading);
    reading->api = api;
    if (api->request)
        reading->reader = model_reader_new(&reading->findings, provider, api, false);
    reading->findings.complete = !reading->reader;
}

void reading_feed(struct reading *reading, struct slice *input)
{
    struct body_reader *reader = reading->reader;
    struct findings *findings = &reading->findings;
    char plain[DECODED_STEP];

    reading->has_more = reading->decoder != NULL;
    for (int step = 0; reading->has_more && step < STEPS_PER_FEED; step++) {
        long len = decoder_read(reading->decoder, input, plain, sizeof(plain));

        if (len < 0)
            findings->fault = "it is not in its Content-Encoding, or needs a window above 8 MiB";
        else if (!findings->fault)
            reader->ops->feed(reader, (struct slice){plain, len});
        reading->has_more = len == sizeof(plain) && !findings->fault;
    }
    if (reading->has_more)
        return;
    if (reader && !reading->decoder && !findings->fault)
        reader->ops->feed(reader, *input);
    *input = slice_skip(*input, input->len);
}

void reading_end(struct reading *reading)
{
    struct findings *findings = &reading->findings;

    if (!findings->fault && reading->decoder && !decoder_at_end(reading->decoder))
        findings->fault = "its compressed data ends too soon";
    if (!findings->fault && reading->reader)
        reading->reader->ops->end(reading->reader);
    findings->complete = true;
}

struct forecast reading_forecast(const struct reading *reading)
{
    const struct findings *findings = &reading->findings;
    const struct api *api = reading->api;
    bool may_loop = findings->wants.counts[WANT_SERVER_TOOL] || findings->may_loop;
    bool size_tells = findings->complete && !findings->has_unseen && !may_loop;
    uint64_t output = MIN(findings->max_output ?: api->most_output, api->most_output);

    return (struct forecast){
        .cost = reading->cost,
        /* A batch whose requests are in a file has no text of its own. */
        .likely_input = reading->cost == COST_BATCH && !findings->wants.counts[WANT_MODEL]
                            ? 0
                            : howmany(findings->text_len, BYTES_PER_TOKEN),
        /* No token is shorter than a byte. */
        .most_input = size_tells ? MIN(findings->size, api->most_input) : api->most_input,
        .most_output = reading->cost == COST_TOKENS ? output * (findings->choices ?: 1) : 0,
        .may_loop = may_loop,
    };
}

uint64_t forecast_bound(const struct forecast *forecast)
{
    if (forecast->cost < COST_REPORTED)
        return 0;
    if (forecast->cost == COST_REPORTED || forecast->cost == COST_BATCH)
        return BOUND_MIN;
    return MIN(MAX(forecast->most_input + forecast->most_output, BOUND_MIN), TOKENS_MAX);
}

void reading_describe(const struct reading *reading, struct frame_request *asked)
{
    struct forecast forecast = reading_forecast(reading);

    asked->wants = buffer_slice(&reading->findings.wants.packed);
    asked->needs_model = reading->cost == COST_INPUT || reading->cost == COST_TOKENS;
    asked->reserve = forecast_bound(&forecast);
    asked->owed = forecast.cost > COST_REPORTED ? MIN(forecast.likely_input, TOKENS_MAX) : 0;
}

void reading_release_reader(struct reading *reading)
{
    struct body_reader *reader = TAKE_PTR(reading->reader);

    if (reader)
        reader->ops->free(reader);
    decoder_free(TAKE_PTR(reading->decoder));
}

void reading_release(struct reading *reading)
{
    reading_release_reader(reading);
    want_list_release(&reading->findings.wants);
    *reading = (struct reading){0};
}
