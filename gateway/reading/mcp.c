/* JSON-RPC messages to an MCP server: one, or a batch. Only the method and a tool's name are taken
 * from them, and the ids, to answer a refusal with. */
#include "common/base/memory.h"
#include "common/config/place.h"
#include "gateway/json/reader.h"
#include "gateway/reading/findings.h"

#define BATCH_MAX 256
#define SERVER_ERROR (-32000) /* JSON-RPC 2.0 §5.1 */

enum field { OTHER, METHOD, ID, PARAMS, NAME };

struct mcp_reader {
    struct body_reader base;
    bool in_batch;
    size_t count;
    json_t *ids; /* Of the requests that expect an answer. */

    /* The message in hand. */
    enum field field;
    bool in_params;
    bool is_request; /* Else it answers the server's. */
    struct buffer method, name;
    json_t *id;

    struct json_reader json;
};

/* They set up the session, or follow a call that was judged. */
static bool needs_no_rule(struct slice method)
{
    static const char *methods[] = {"initialize",       "server/discover", "ping",
                                    "logging/setLevel", "tools/list",      "subscriptions/listen",
                                    "tasks/get",        "tasks/result",    "tasks/cancel"};

    return slice_starts_with(method, SLICE("notifications/")) ||
           string_list_has(&(struct string_list){methods, ARRAY_LEN(methods)}, method);
}

static const char *end_message(struct mcp_reader *reader)
{
    struct want_list *wants = &reader->base.findings->wants;
    struct slice method = buffer_slice(&reader->method), name = buffer_slice(&reader->name);
    bool is_request = reader->is_request;
    bool calls = slice_equal(method, SLICE("tools/call"));

    if (++reader->count > BATCH_MAX)
        return "a batch may have at most 256 messages";
    if ((is_request && !method.len) || (calls && !name.len))
        return "a method, and the name of a tool that is called, must be text";
    if (is_request && !needs_no_rule(method))
        want_list_add(wants, calls ? WANT_TOOL : WANT_MCP_METHOD, calls ? name : method);
    if (is_request && reader->id)
        json_array_append(reader->ids, reader->id);

    json_decref(TAKE_PTR(reader->id));
    buffer_clear(&reader->method);
    buffer_clear(&reader->name);
    reader->is_request = false;
    return NULL;
}

/* Some servers take keys in any case of letters, and others pass over such a key. */
static const char *take_key(struct mcp_reader *reader, int depth)
{
    static const struct slice names[] = {[METHOD] = SLICE("method"),
                                         [ID] = SLICE("id"),
                                         [PARAMS] = SLICE("params"),
                                         [NAME] = SLICE("name")};
    char storage[PLACE_KEY_MAX];
    struct slice key = key_fold(json_reader_text(&reader->json), storage);

    reader->field = OTHER;
    for (enum field field = METHOD; field <= NAME; field++)
        if ((field == NAME ? depth == 2 && reader->in_params : depth == 1) &&
            slice_equal(key, names[field]))
            reader->field = field;
    if (depth == 1)
        reader->in_params = reader->field == PARAMS;
    reader->is_request |= reader->field == METHOD;
    return reader->field && !slice_equal(key, json_reader_text(&reader->json))
               ? "the keys id, method, params and name must be spelled just so"
               : NULL;
}

static void take_value(struct mcp_reader *reader, enum json_token token)
{
    struct slice text = json_reader_text(&reader->json);

    if (token == JSON_TOKEN_STRING && (reader->field == METHOD || reader->field == NAME))
        buffer_append(reader->field == METHOD ? &reader->method : &reader->name, text);
    else if (token == JSON_TOKEN_STRING && reader->field == ID)
        reader->id = json_stringn(text.ptr, text.len);
    else if (token == JSON_TOKEN_WORD && reader->field == ID)
        reader->id = json_loadb(text.ptr, text.len, JSON_DECODE_ANY, NULL);
    reader->field = OTHER;
}

static const char *take_token(struct mcp_reader *reader, enum json_token token)
{
    reader->in_batch |= token == JSON_TOKEN_ARRAY && reader->json.depth == 1;

    int depth = reader->json.depth - reader->in_batch;

    if (token == JSON_TOKEN_KEY)
        return take_key(reader, depth);
    if ((token == JSON_TOKEN_ARRAY && depth == 1) || (token > JSON_TOKEN_KEY && depth == 0))
        return "a batch may hold only objects";
    if (token == JSON_TOKEN_OBJECT_END && depth == 0)
        return end_message(reader);
    take_value(reader, token);
    return NULL;
}

static void feed(struct body_reader *base, struct slice plain)
{
    struct mcp_reader *reader = (struct mcp_reader *)base;
    struct findings *findings = base->findings;

    for (enum json_token token; !findings->fault && (token = json_read(&reader->json, &plain));) {
        findings->fault = take_token(reader, token);
        findings->complete = reader->json.depth == 0;
    }
    findings->fault = findings->fault ?: reader->json.fault;
}

static void end(struct body_reader *base)
{
    if (((struct mcp_reader *)base)->json.depth)
        base->findings->fault = "the JSON ends too soon";
}

static void refuse(struct body_reader *base, const char *message, struct own_refusal *refusal)
{
    const struct mcp_reader *reader = (struct mcp_reader *)base;
    AUTO(json_decref) json_t *errors = json_array();

    for (size_t i = 0; i < json_array_size(reader->ids); i++)
        json_array_append_new(errors, json_pack("{s:s, s:O, s:{s:i, s:s}}", "jsonrpc", "2.0", "id",
                                                json_array_get(reader->ids, i), "error", "code",
                                                SERVER_ERROR, "message", message));
    if (json_array_size(errors))
        json_append(&refusal->body, reader->in_batch ? errors : json_array_get(errors, 0));
    refusal->content_type = "application/json";
}

static void release(struct body_reader *base)
{
    struct mcp_reader *reader = (struct mcp_reader *)base;

    json_decref(reader->ids);
    json_decref(reader->id);
    buffer_release(&reader->method);
    buffer_release(&reader->name);
    json_reader_release(&reader->json);
    free(reader);
}

struct body_reader *mcp_reader_new(struct findings *findings)
{
    static const struct body_reader_ops ops = {feed, end, release, refuse};
    struct mcp_reader *reader = NEW(struct mcp_reader);

    reader->base = (struct body_reader){&ops, findings};
    reader->ids = json_array();
    reader->json.strict = true;
    return &reader->base;
}
