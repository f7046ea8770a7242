#include "gateway/reply/synthetic.h"

static const struct synthetic_reply generic = {
    .content_type = "application/json",
    .body = SLICE("{\"synthetic\":true,\"message\":\"This reply comes from Tower. The operator's "
                  "environment is sandbox, so the provider was not called.\"}\n"),
};

#define FIELD_PART_MAX 32

void synthetic_probe_feed(struct synthetic_probe *probe, struct slice body)
{
    for (enum json_token token; (token = json_read(&probe->reader, &body));) {
        struct slice text = json_reader_text(&probe->reader);

        if (probe->reader.depth != 1 || token < JSON_TOKEN_KEY || text.len > FIELD_PART_MAX ||
            memchr(text.ptr, '&', text.len) || probe->len + 1 + text.len > sizeof(probe->fields))
            continue;
        probe->fields[probe->len++] = token == JSON_TOKEN_KEY ? '&' : '=';
        memcpy(probe->fields + probe->len, text.ptr, text.len);
        probe->len += text.len;
    }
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
           (!reply->field || has_parameter(request->fields, slice_of(reply->field))) &&
           (!reply->stream || has_parameter(request->fields, SLICE("stream=true")));
}

static const struct synthetic_reply *first_fitting(const struct synthetic_list *list,
                                                   const struct synthetic_request *request)
{
    for (size_t i = 0; i < list->count; i++)
        if (fits(&list->items[i], request))
            return &list->items[i];
    return NULL;
}

const struct synthetic_reply *synthetic_choose(const struct provider *provider,
                                               const struct synthetic_request *request)
{
    const struct synthetic_reply *reply = first_fitting(&provider->synthetic, request);

    for (size_t i = 0; !reply && i < provider->apis.count; i++)
        reply = first_fitting(&provider->apis.items[i]->synthetic, request);
    return reply ?: &generic;
}
