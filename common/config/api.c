#include "common/config/api.h"

#include <ctype.h>

#include "common/config/config.h"
#include "common/config/preset.h"

static int read_cost(struct reader *reader, yaml_node_t *node, void *target)
{
    static const char *const words[] = {"none",   "upload", "reported", "input",
                                        "tokens", "batch",  NULL};
    int r = read_choice(reader, node, words);

    if (r >= 0)
        *(enum call_cost *)target = r;
    return r;
}

static int read_call(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("methods", read_methods, struct api_call, methods),
        REQUIRED_KEY("paths", read_paths, struct api_call, paths),
        KEY("cost", read_cost, struct api_call, cost),
        {0},
    };
    struct api_call *call = target;
    int r = read_mapping(reader, node, keys, call);

    for (size_t i = 0; r >= 0 && i < call->paths.count; i++)
        for (char *letter = (char *)call->paths.items[i]; *letter; letter++)
            *letter = (char)tolower((uint8_t)*letter);
    return r;
}

int read_api_calls(struct reader *reader, yaml_node_t *node, void *target)
{
    struct api_calls *calls = target;

    return read_list(reader, node, read_call, sizeof(*calls->items), &calls->items, &calls->count);
}

/* What the readers below fill. */
struct places {
    struct place_table *table;
    int role;
};

static int read_named_places(struct reader *reader, yaml_node_t *key, yaml_node_t *value,
                             void *target)
{
    const struct places *places = target;
    const char *name;
    int r = read_string(reader, key, &name);

    return r < 0 ? r : read_places(reader, value, places->table, places->role, name);
}

static int note_node(struct reader *reader, yaml_node_t *node, void *target)
{
    (void)reader;
    *(yaml_node_t **)target = node;
    return 0;
}

#define ROLES_MAX 24

/* `names` has the key for each role, and ends with NULL. The roles in `named` take a mapping. */
static int read_table(struct reader *reader, yaml_node_t *node, const char *const *names,
                      unsigned named, struct place_table *table)
{
    struct key keys[ROLES_MAX] = {0};
    yaml_node_t *nodes[ROLES_MAX] = {0};
    int r, count = 0;

    for (; names[count]; count++)
        keys[count] = (struct key){names[count], note_node, count * sizeof(*nodes)};
    r = read_mapping(reader, node, keys, nodes);

    /* The finder's own roles come last, since figures must come first. */
    for (int turn = 0; r >= 0 && turn < count; turn++) {
        int role = (turn + PLACE_OWN_ROLES) % count;

        reader->key = names[role];
        if (nodes[role] && named >> role & 1)
            r = read_pairs(reader, nodes[role], read_named_places, &(struct places){table, role});
        else if (nodes[role])
            r = read_places(reader, nodes[role], table, role, NULL);
    }
    return r;
}

static int read_request(struct reader *reader, yaml_node_t *node, void *target)
{
    static const char *const names[] = {
        [PLACE_INNER] = "inner",
        [PLACE_SKIP] = "skip",
        [REQUEST_MODEL] = "model",
        [REQUEST_URL] = "url",
        [REQUEST_URL_OR_BASE64] = "url_or_base64",
        [REQUEST_TOOL] = "tool",
        [REQUEST_TOOL_KEY] = "tool_key",
        [REQUEST_NAMED_TOOL] = "named_tools",
        [REQUEST_DISARMS] = "disarms",
        [REQUEST_BATCH_FILE] = "batch_file",
        [REQUEST_MAX_OUTPUT] = "max_output",
        [REQUEST_CHOICES] = "choices",
        [REQUEST_UNSEEN] = "unseen",
        [REQUEST_NOT_TEXT] = "not_text",
        [REQUEST_TURN] = "turn",
        [REQUEST_SOUND] = "sound",
        NULL,
    };
    struct place_table *table = reader_alloc(reader, sizeof(*table));

    ((struct api *)target)->request = table;
    return read_table(reader, node, names, 1U << REQUEST_NAMED_TOOL | 1U << REQUEST_DISARMS, table);
}

static int read_reply(struct reader *reader, yaml_node_t *node, void *target)
{
    static const char *const names[] = {
        [PLACE_INNER] = "inner",
        [PLACE_SKIP] = "skip",
        [REPLY_INPUT] = "input",
        [REPLY_MORE_INPUT] = "more_input",
        [REPLY_CACHE_READS] = "cache_reads",
        [REPLY_CACHED_INPUT] = "cached_input",
        [REPLY_OUTPUT] = "output",
        [REPLY_MORE_OUTPUT] = "more_output",
        [REPLY_TEXT] = "text",
        [REPLY_WHOLE_TEXT] = "whole_text",
        [REPLY_ID] = "id",
        [REPLY_DEFERRED] = "deferred",
        [REPLY_TURN_END] = "turn_end",
        [REPLY_ERROR] = "error",
        [REPLY_LINK] = "link",
        [REPLY_SECRET] = "secret",
        NULL,
    };
    struct place_table *table = reader_alloc(reader, sizeof(*table));
    struct api *api = target;
    int r = read_table(reader, node, names, 0, table);

    api->reply = table;
    for (size_t key = 0; r >= 0 && key < KEY_SLOTS; key++)
        for (const struct json_place *place = table->ending_in[key]; place; place = place->next) {
            api->edits_replies |= place->role == REPLY_LINK || place->role == REPLY_SECRET;
            if (reply_role_is_figure(place->role) && place->number >= FIGURE_PLACES_MAX)
                return reader_fail(reader, node, "figures may have %d places in all. Remove some.",
                                   FIGURE_PLACES_MAX);
        }
    return r;
}

static int read_api_file(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        WHOLE_KEY("version", read_first_version),
        KEY("calls", read_api_calls, struct api, calls),
        KEY("guarded", read_api_calls, struct api, guarded),
        KEY("client_tools", read_strings, struct api, client_tools),
        KEY("harmless_tools", read_strings, struct api, harmless_tools),
        KEY("stored_urls", read_strings, struct api, stored_urls),
        KEY("model_after", read_strings, struct api, model_after),
        KEY("model_parameters", read_strings, struct api, model_parameters),
        KEY("online_suffix", read_string, struct api, online_suffix),
        KEY("most_input", read_count, struct api, most_input),
        KEY("most_output", read_count, struct api, most_output),
        WHOLE_KEY("request", read_request),
        WHOLE_KEY("reply", read_reply),
        KEY("synthetic", read_synthetic, struct api, synthetic),
        {0},
    };
    static const struct place_table no_places;

    *(struct api *)target =
        (struct api){.most_input = 1000000, .most_output = 128000, .reply = &no_places};
    return read_versioned(reader, node, keys, target);
}

/* Providers share a built-in API, so that each is read once. */
static int include_api(struct reader *reader, yaml_node_t *node, const char *name,
                       const struct api **found)
{
    struct hashmap *known = &reader->config->apis_by_name;
    struct api *api;

    if ((*found = hashmap_get(known, slice_of(name))))
        return 0;
    *found = api = reader_alloc(reader, sizeof(*api));
    if (preset_is_built_in(name))
        hashmap_put(known, slice_of(name), api);
    return preset_include(reader, node, PRESET_OF_API, name, read_api_file, api);
}

static int read_api(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *name;
    int r = read_string(reader, node, &name);

    return r < 0 ? r : include_api(reader, node, name, target);
}

int read_apis(struct reader *reader, yaml_node_t *node, void *target)
{
    struct api_list *list = target;

    return read_list(reader, node, read_api, sizeof(struct api *), &list->items, &list->count);
}

int api_list_default(struct reader *reader, struct api_list *list)
{
    *list = (struct api_list){reader_alloc(reader, sizeof(struct api *)), 1};
    return include_api(reader, NULL, "any", list->items);
}

const struct api_call *api_calls_find(const struct api_calls *calls, struct slice method,
                                      struct slice path)
{
    for (const struct api_call *call = calls->items; call < calls->items + calls->count; call++)
        if ((!call->methods.count || string_list_has(&call->methods, method)) &&
            string_list_matches_path(&call->paths, path))
            return call;
    return NULL;
}

struct slice server_tool_family(struct slice name)
{
    struct slice family = name;
    size_t digits = 0;

    for (; family.len && strchr("0123456789_", family.ptr[family.len - 1]); family.len--) {
        digits += family.ptr[family.len - 1] != '_';
        if (digits == strlen("20250910") && family.ptr[family.len - 1] == '_')
            return slice_head(family, family.len - 1);
    }
    return name;
}
