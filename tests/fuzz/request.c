/* The readers of requests. The JSON reader and the finder agree with jansson and a walk through its
 * tree. Every reader finds the same, however its input is cut. */
#include "gateway/json/finder.h"
#include "gateway/reading/findings.h"
#include "tests/fuzz/property.h"
#include "tests/unit/gateway/presets.h"

#define FORM_TYPE SLICE("multipart/form-data; boundary=b")

/* Each value of a document in its order, with the roles of the places that it lies at. */
static void note(struct buffer *notes, char kind, struct slice text, uint32_t roles)
{
    buffer_append_uint(notes, kind, 1);
    buffer_append_sized(notes, slice_head(text, JSON_TEXT_MAX), 2);
    buffer_append_uint(notes, roles, 4);
}

struct walk {
    const struct place_table *table;
    struct buffer notes;
    uint8_t keys[JSON_DEPTH_MAX];
    size_t deepest;
};

struct position {
    size_t depth, key_count, root;
    bool skipped;
};

static uint32_t roles_at(const struct walk *walk, struct position at, struct slice value,
                         bool of_key)
{
    uint32_t roles = 0;

    for (size_t slot = 0; !at.skipped && slot < KEY_SLOTS; slot++)
        for (const struct json_place *place = walk->table->ending_in[slot]; place;
             place = place->next) {
            size_t count = place->step_count;
            bool fits = (slot == KEY_ANY) == of_key && place_takes(place, value) &&
                        (place->anywhere ? count <= at.key_count : count == at.key_count - at.root);

            for (size_t i = 0; fits && i < count; i++)
                fits = place->steps[i] == KEY_ANY ||
                       place->steps[i] == walk->keys[at.key_count - count + i];
            roles |= (uint32_t)fits << place->role;
        }
    return roles;
}

static void walk_value(struct walk *walk, json_t *value,
                       struct position at) /* NOLINT(misc-no-recursion) */
{
    struct slice text = {json_string_value(value), json_string_length(value)};
    uint32_t roles = roles_at(
        walk, at, json_is_object(value) ? SLICE("{") : slice_head(text, JSON_TEXT_MAX), false);
    const char *key;
    json_t *inner;
    size_t i;

    if (json_is_string(value))
        note(&walk->notes, 's', roles ? text : SLICE(""), roles);
    else if (!json_is_object(value) && !json_is_array(value))
        note(&walk->notes, 'w', SLICE(""), 0);
    else if (++at.depth > walk->deepest)
        walk->deepest = at.depth;
    if (at.depth > JSON_DEPTH_MAX)
        return;
    json_array_foreach(value, i, inner)
        walk_value(walk, inner, at);
    if (!json_is_object(value))
        return;

    note(&walk->notes, '{', SLICE(""), roles);
    at.root = roles & 1U << PLACE_INNER ? at.key_count : at.root;
    at.skipped |= roles & 1U << PLACE_SKIP;
    at.key_count++;
    json_object_foreach(value, key, inner) {
        struct slice name = slice_head(slice_of(key), JSON_TEXT_MAX);

        walk->keys[at.key_count - 1] = place_table_key(walk->table, name);
        note(&walk->notes, 'k', name, roles_at(walk, at, name, true));
        walk_value(walk, inner, at);
    }
}

/* Gives the fault, or NULL. */
static const char *find_in_pieces(const struct place_table *table, struct slice input,
                                  const struct cutting *cutting, struct buffer *notes)
{
    struct finder finder = {table, .reader.strict = true};
    bool begun = false;

    for (struct slice rest = input; rest.len;) {
        struct slice piece = cutting_take(cutting, input, &rest);

        for (struct finding found; finder_next(&finder, &piece, &found); begun = true) {
            struct slice text = json_reader_text(&finder.reader);
            uint32_t roles = 0;

            for (size_t i = 0; i < found.count; i++)
                roles |= 1U << found.places[i]->role;
            if (found.token == JSON_TOKEN_KEY)
                note(notes, 'k', text, roles);
            else if (found.token == JSON_TOKEN_STRING)
                note(notes, 's', roles ? text : SLICE(""), roles);
            else if (found.token == JSON_TOKEN_WORD || found.token == JSON_TOKEN_OBJECT)
                note(notes, found.token == JSON_TOKEN_WORD ? 'w' : '{', SLICE(""),
                     found.token == JSON_TOKEN_WORD ? 0 : roles);
        }
    }
    json_reader_release(&finder.reader);
    return finder.reader.fault ?: begun && !finder.reader.depth ? NULL : "unfinished";
}

/* RFC 8259 allows these, and jansson has no room for them. */
static bool is_beyond_jansson(const json_error_t *error)
{
    enum json_error_code code = json_error_code(error);

    return code == json_error_numeric_overflow || code == json_error_null_byte_in_key ||
           strstr(error->text, "invalid Unicode");
}

static bool agrees_with_jansson(const struct api *api, struct slice input)
{
    json_error_t error;
    AUTO(json_decref)
    json_t *root =
        json_loadb(input.ptr, input.len, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    struct walk walk = {api->request};

    if (root)
        walk_value(&walk, root, (struct position){0});

    /* jansson passes over a bare NUL that follows a number. */
    bool is_valid = root && walk.deepest <= JSON_DEPTH_MAX && !memchr(input.ptr, '\0', input.len);

    for (struct cutting cutting = {0}; cutting_next(&cutting, input);) {
        AUTO(buffer_release) struct buffer notes = {0};
        const char *fault = find_in_pieces(api->request, input, &cutting, &notes);

        if (fault)
            REQUIRE(!is_valid || strstr(fault, "512 characters"));
        else if (root || !is_beyond_jansson(&error))
            REQUIRE(is_valid && slice_equal(buffer_slice(&notes), buffer_slice(&walk.notes)));
    }
    buffer_release(&walk.notes);
    return is_valid;
}

enum body_kind { MODEL, MCP, PUSH, FORM, URLENCODED };

/* False if it cannot be read. */
static bool read_in_pieces(enum body_kind kind, const char *preset, struct slice input,
                           const struct cutting *cutting, struct buffer *found)
{
    const struct provider *provider = provider_of_preset(preset);
    const struct api *api = provider->apis.items[0];
    struct findings findings = {0};
    struct body_reader *reader = kind == MODEL  ? model_reader_new(&findings, provider, api, false)
                                 : kind == MCP  ? mcp_reader_new(&findings)
                                 : kind == PUSH ? push_reader_new(&findings)
                                 : kind == FORM
                                     ? form_reader_new(&findings, FORM_TYPE, provider, api)
                                     : urlencoded_reader_new(&findings);
    size_t wanted_when_complete = SIZE_MAX;

    for (struct slice rest = input; rest.len && !findings.fault;) {
        reader->ops->feed(reader, cutting_take(cutting, input, &rest));
        if (findings.complete && wanted_when_complete == SIZE_MAX)
            wanted_when_complete = buffer_len(&findings.wants.packed);
    }
    if (!findings.fault)
        reader->ops->end(reader);
    reader->ops->free(reader);

    bool is_read = !findings_fault(&findings);

    /* The verdict is asked for at that moment, so nothing may turn up later. */
    REQUIRE(!is_read || wanted_when_complete >= buffer_len(&findings.wants.packed));
    buffer_append(found, buffer_slice(&findings.wants.packed));
    want_list_release(&findings.wants);
    return is_read;
}

static bool reads_alike(enum body_kind kind, const char *preset, struct slice input,
                        struct buffer *whole)
{
    bool is_read = read_in_pieces(kind, preset, input, &(struct cutting){SIZE_MAX}, whole);

    for (struct cutting cutting = {0}; cutting_next(&cutting, input);) {
        AUTO(buffer_release) struct buffer cut = {0};

        REQUIRE(read_in_pieces(kind, preset, input, &cutting, &cut) == is_read);
        REQUIRE(!is_read || slice_equal(buffer_slice(&cut), buffer_slice(whole)));
    }
    return is_read;
}

static bool check_request(struct slice input)
{
    static const char *const presets[] = {"anthropic", "openai", "gemini"};
    bool is_valid = false;

    for (size_t i = 0; i < ARRAY_LEN(presets); i++) {
        AUTO(buffer_release) struct buffer wants = {0};

        is_valid = agrees_with_jansson(api_of_preset(presets[i]), input);
        reads_alike(MODEL, presets[i], input, &wants);
    }
    return is_valid;
}

static void seed_request(seed_sink add)
{
    add(SLICE(
        "{\"mod\\u0065l\":\"m\\ud83d\\ude00\\n\",\"max_tokens\":-0.5e+3,\"a\":[true,null,[{}]],"
        "\"messages\":[{\"content\":[{\"source\":{\"url\":\"https://a.test/\xc3\xa9\"}},"
        "{\"input\":{\"source\":{\"url\":\"b\"}}}]}]}"));
    add(SLICE(
        "{\"requests\":[{\"params\":{\"model\":\"n\",\"tools\":[{\"type\":\"web_fetch_20250910\","
        "\"input_schema\":{\"type\":\"object\"}}]}}]}"));
    add(SLICE(
        "{\"type\":\"response.create\",\"input\":[{\"image_url\":{\"url\":\"http://[::1]:8\"}}],"
        "\"tools\":[{\"external_web_access\":false,\"type\":\"web_search\"}]} "));
    add(SLICE("{\"setup\":{\"tools\":[{\"urlContext\":{}},{\"functionDeclarations\":[{\"a\":1}]}]},"
              "\"file_uri\":\"files/1\",\"\xe2\x84\xaa\":\"\xf0\x9f\x98\x80\"}"));
}

const struct property request_property = {seed_request, check_request};

/* Whichever tool jansson sees called is among the wants. */
static void check_tool_is_seen(const json_t *message, struct slice wants)
{
    const json_t *name = json_object_get(json_object_get(message, "params"), "name");
    bool is_seen = !slice_equal(slice_of(json_text_at(message, "method")), SLICE("tools/call"));

    for (struct want want; want_next(&wants, &want);)
        is_seen |= want.kind == WANT_TOOL &&
                   slice_equal(want.name,
                               (struct slice){json_string_value(name), json_string_length(name)});
    REQUIRE(is_seen);
}

static bool check_bodies(struct slice input)
{
    AUTO(json_decref) json_t *root = json_loadb(input.ptr, input.len, 0, NULL);
    bool is_read = false;

    for (enum body_kind kind = MCP; kind <= URLENCODED; kind++) {
        AUTO(buffer_release) struct buffer wants = {0};

        if (!reads_alike(kind, "openai", input, &wants))
            continue;
        is_read |= kind != URLENCODED;
        for (size_t i = 0; kind == MCP && i <= json_array_size(root); i++)
            check_tool_is_seen(json_array_get(root, i) ?: root, buffer_slice(&wants));
    }
    return is_read;
}

#define ID "1111111111111111111111111111111111111111"

static void seed_bodies(seed_sink add)
{
    add(SLICE(
        "[{\"params\":{\"arguments\":{\"name\":\"x\"},\"name\":\"a\"},\"method\":\"tools/call\","
        "\"id\":1},{\"method\":\"resources/read\",\"id\":\"b\"},{\"id\":2,\"result\":{}}]"));
    add(SLICE("0075" ID " " ID " refs/heads/main\0side-band-64k\n0000PACK"));
    add(SLICE(
        "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"f\"\r\n\r\n"
        "{\"body\":{\"model\":\"m\"}}\n\r\n--b\r\nContent-Disposition: form-data; name=purpose"
        "\r\n\r\nbatch\r\n--b\r\nContent-Disposition: form-data; name=\"a[0][image_url]\"\r\n\r\n"
        "http://a.test\r\n--b--\r\n"));
    add(SLICE("a=b&%5Fmethod=d%45lete;method=card"));
}

const struct property bodies_property = {seed_bodies, check_bodies};
