#include "gateway/reply/synthetic.h"

static const struct synthetic_reply generic = {
    .content_type = "application/json",
    .body = SLICE("{\"synthetic\":true,\"message\":\"This reply comes from Tower. The operator's "
                  "environment is sandbox, so the provider was not called.\"}\n"),
};

static void on_scalar(void *context, const uint8_t *path, size_t depth, struct slice text)
{
    struct synthetic_probe *probe = context;

    (void)path; /* There is one key. */
    if (depth == 1)
        probe->wants_stream = slice_equal(text, SLICE("true"));
}

void synthetic_probe_feed(struct synthetic_probe *probe, struct slice body)
{
    static const struct slice key = SLICE("stream");
    static const struct json_listener listener = {&key, 1, on_scalar};

    json_scan(&probe->scanner, body, &listener, probe);
}

/* `wanted` is NAME=VALUE, or a name with any value. */
static bool has_parameter(struct slice query, struct slice wanted)
{
    struct slice parameter, name, value;

    while (query.len) {
        slice_cut(query, '&', &parameter, &query);
        slice_cut(parameter, '=', &name, &value);
        if (slice_equal(parameter, wanted) || slice_equal(name, wanted))
            return true;
    }
    return false;
}

static bool has_ending(struct slice path, const struct string_list *endings)
{
    for (size_t i = 0; i < endings->count; i++)
        if (slice_ends_with(path, slice_of(endings->items[i])))
            return true;
    return endings->count == 0;
}

static bool fits(const struct synthetic_reply *reply, const struct synthetic_request *request)
{
    return (!reply->method || slice_equal_nocase(request->method, slice_of(reply->method))) &&
           has_ending(request->path, &reply->path_ends) &&
           (!reply->query || has_parameter(request->query, slice_of(reply->query))) &&
           (!reply->stream || request->wants_stream);
}

const struct synthetic_reply *synthetic_choose(const struct provider *provider,
                                               const struct synthetic_request *request)
{
    for (size_t i = 0; i < provider->synthetic.count; i++)
        if (fits(&provider->synthetic.items[i], request))
            return &provider->synthetic.items[i];
    return &generic;
}
