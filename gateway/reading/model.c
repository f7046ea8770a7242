/* A call to a model's API. The API's places say what each value means. */
#include <ctype.h>
#include <sys/param.h>

#include "common/base/memory.h"
#include "gateway/json/finder.h"
#include "gateway/reading/findings.h"
#include "gateway/reply/meter.h"

/* A tool that some other value of its object may yet make harmless. */
struct doubt {
    uint16_t objects; /* Open where it was seen; 0 for no doubt. */
    const char *disarmed;
    struct buffer tool;
};

struct model_reader {
    struct body_reader base;
    const struct provider *provider;
    const struct api *api;
    struct doubt doubt;
    struct finder finder;
};

void model_is_named(struct findings *findings, const struct api *api, struct slice name)
{
    const struct slice collection = SLICE("models/"), online = slice_of(api->online_suffix);

    if (slice_starts_with(name, collection))
        name = slice_skip(name, collection.len);
    if (name.len)
        want_list_add(&findings->wants, WANT_MODEL, name);
    for (size_t at = 0; online.len && at < name.len; at++)
        if (slice_starts_with_nocase(slice_skip(name, at), online))
            want_list_add(&findings->wants, WANT_SERVER_TOOL, SLICE("web_search"));
}

static void settle_doubt(struct model_reader *reader)
{
    struct doubt *doubt = &reader->doubt;
    struct slice tool = buffer_slice(&doubt->tool);

    if (tool.len && !slice_equal(server_tool_family(tool), slice_of(doubt->disarmed)))
        want_list_add(&reader->base.findings->wants, WANT_SERVER_TOOL, tool);
    buffer_clear(&doubt->tool);
    doubt->objects = 0;
    doubt->disarmed = NULL;
}

/* Only one object is in doubt at a time. Settling early errs towards refusing. */
static struct doubt *doubt_here(struct model_reader *reader)
{
    if (reader->doubt.objects != reader->finder.objects)
        settle_doubt(reader);
    reader->doubt.objects = reader->finder.objects;
    return &reader->doubt;
}

static void take_tool(struct model_reader *reader, struct slice name)
{
    struct slice family = server_tool_family(name);

    if (string_list_has(&reader->api->client_tools, family))
        return;
    reader->base.findings->may_loop = true;
    if (string_list_has(&reader->api->harmless_tools, family))
        return;
    if (buffer_len(&reader->doubt.tool))
        settle_doubt(reader);
    buffer_append(&doubt_here(reader)->tool, name.len ? name : SLICE("?"));
}

/* url_context, for urlContext. */
static void take_tool_key(struct model_reader *reader, struct slice key)
{
    AUTO(buffer_release) struct buffer name = {0};

    for (const char *at = key.ptr; at < key.ptr + key.len; at++)
        buffer_printf(&name, isupper((uint8_t)*at) ? "_%c" : "%c", tolower((uint8_t)*at));
    take_tool(reader, buffer_slice(&name));
}

/* Parsers disagree on users, backslashes and escapes in a host, and host_port_parse() takes none.
 */
static bool find_host(struct slice url, bool is_cut, struct host *host, uint16_t *port)
{
    uint16_t usual = url_take_scheme(&url);
    size_t len = 0;

    while (len < url.len && url.ptr[len] != '/' && url.ptr[len] != '?' && url.ptr[len] != '#')
        len++;
    return usual && (len < url.len || !is_cut) &&
           host_port_parse(slice_head(url, len), usual, host, port) == 0;
}

static bool is_base64(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum((uint8_t)text.ptr[i]) && !memchr("+/=-_\r\n", text.ptr[i], i ? 7 : 5))
            return false;
    return true;
}

static void take_url(struct model_reader *reader, bool may_be_base64)
{
    const struct json_reader *json = &reader->finder.reader;
    const struct url *own = &reader->provider->upstream.url;
    struct findings *findings = reader->base.findings;
    struct slice url = json_reader_text(json);
    struct host host;
    uint16_t port;

    findings->has_unseen = true;
    if (url.len == 0 || slice_starts_with_nocase(url, SLICE("data:")) ||
        (may_be_base64 && is_base64(url)))
        return;
    if (json->len == url.len && string_list_matches_path(&reader->api->stored_urls, url))
        return;
    if (!find_host(url, json->len > url.len, &host, &port))
        want_list_add(&findings->wants, WANT_FETCH, SLICE(""));
    else if (port != own->port || strcmp(host.name, own->host.name) != 0)
        want_list_add(&findings->wants, WANT_FETCH,
                      slice_of(host_port_format(host.name, port).text));
}

/* A server may ignore a key that is spelled otherwise, so then it limits nothing. */
static bool is_spelled_as(const struct finder *finder, const struct json_place *place)
{
    return slice_equal(finder_key(finder), place->last_key) &&
           !json_reader_in_array(&finder->reader);
}

/* A number that is not plain, such as -1 or 1e9, may mean no limit. */
static void raise_limit(uint64_t *limit, struct slice text)
{
    uint64_t value;

    if (text_parse_uint(text, TOKENS_MAX, &value) < 0 || value == 0)
        value = TOKENS_MAX;
    *limit = MAX(*limit, value);
}

static void take_scalar(struct model_reader *reader, const struct json_place *place, bool is_string)
{
    struct slice text = json_reader_text(&reader->finder.reader);
    struct findings *findings = reader->base.findings;

    if (place->role == REQUEST_MODEL)
        model_is_named(findings, reader->api, text);
    else if (place->role == REQUEST_TOOL)
        take_tool(reader, text);
    else if (place->role == REQUEST_CHOICES)
        raise_limit(&findings->choices, text);
    else if (is_string && (place->role == REQUEST_URL || place->role == REQUEST_URL_OR_BASE64))
        take_url(reader, place->role == REQUEST_URL_OR_BASE64);
    else if (is_string || !is_spelled_as(&reader->finder, place))
        return;
    else if (place->role == REQUEST_MAX_OUTPUT)
        raise_limit(&findings->max_output, text);
    else if (place->role == REQUEST_DISARMS)
        doubt_here(reader)->disarmed = place->name;
}

static void take_place(struct model_reader *reader, const struct json_place *place,
                       enum json_token token)
{
    struct findings *findings = reader->base.findings;

    findings->has_unseen |= place->role == REQUEST_UNSEEN;
    findings->is_turn |= place->role == REQUEST_TURN;
    findings->is_sound |= place->role == REQUEST_SOUND;
    findings->is_batch_file |= place->role == REQUEST_BATCH_FILE;
    /* Outside a form, it announces a file that will come in pieces, and cannot be read. */
    if (place->role == REQUEST_BATCH_FILE && !reader->finder.reader.many)
        want_list_add(&findings->wants, WANT_SERVER_TOOL, SLICE("batch_file"));
    else if (place->role == REQUEST_NAMED_TOOL)
        want_list_add(&findings->wants, WANT_SERVER_TOOL, slice_of(place->name));
    else if (place->role == REQUEST_TOOL_KEY && token == JSON_TOKEN_KEY)
        take_tool_key(reader, json_reader_text(&reader->finder.reader));
    else if (token == JSON_TOKEN_STRING || token == JSON_TOKEN_WORD)
        take_scalar(reader, place, token == JSON_TOKEN_STRING);
}

static bool marks_no_text(const struct json_place *place)
{
    return place->role == REQUEST_NOT_TEXT || place->role == REQUEST_MODEL ||
           place->role == REQUEST_URL || place->role == REQUEST_URL_OR_BASE64;
}

static void feed(struct body_reader *base, struct slice plain)
{
    struct model_reader *reader = (struct model_reader *)base;
    const struct json_reader *json = &reader->finder.reader;
    struct findings *findings = base->findings;

    findings->size += plain.len;
    for (struct finding found; finder_next(&reader->finder, &plain, &found);) {
        bool is_text = found.token == JSON_TOKEN_STRING;

        for (size_t i = 0; i < found.count; i++) {
            take_place(reader, found.places[i], found.token);
            is_text &= !marks_no_text(found.places[i]);
        }
        if (is_text)
            findings->text_len += json->len;
        else if (found.token == JSON_TOKEN_WORD && json_reader_in_array(json))
            findings->text_len += BYTES_PER_TOKEN; /* A prompt may be a list of tokens. */
        if (reader->finder.objects < reader->doubt.objects)
            settle_doubt(reader);
        findings->complete |= json->depth == 0 && !json->many;
    }
    findings->fault = findings->fault ?: json->fault;
}

static void end(struct body_reader *base)
{
    if (((struct model_reader *)base)->finder.reader.depth)
        base->findings->fault = "the JSON ends too soon";
}

static void release(struct body_reader *base)
{
    struct model_reader *reader = (struct model_reader *)base;

    json_reader_release(&reader->finder.reader);
    buffer_release(&reader->doubt.tool);
    free(reader);
}

struct body_reader *model_reader_new(struct findings *findings, const struct provider *provider,
                                     const struct api *api, bool many)
{
    static const struct body_reader_ops ops = {feed, end, release};
    struct model_reader *reader = NEW(struct model_reader);

    reader->base = (struct body_reader){&ops, findings};
    reader->provider = provider;
    reader->api = api;
    reader->finder.table = api->request;
    reader->finder.reader.strict = true;
    reader->finder.reader.many = many;
    return &reader->base;
}
