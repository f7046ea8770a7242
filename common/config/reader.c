/* Documents, mappings and lists. values.c reads what is in them. */
#include "common/config/reader.h"

#include <ctype.h>
#include <stdarg.h>

#include "common/config/arena.h"
#include "common/config/config.h"
#include "common/file.h"
#include "common/memory.h"

#define FILE_MAX ((size_t)64 << 20)
#define NAME_MAX_LEN 63 /* A provider's name is also a DNS label. */

void *reader_alloc(struct reader *reader, size_t size)
{
    return arena_alloc(&reader->config->arena, size);
}

const char *reader_printf(struct reader *reader, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t size = vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = reader_alloc(reader, size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

static void locate(struct reader *reader, struct error *into, yaml_mark_t mark, const char *message)
{
    error_format(into, 0, "bad_config", "%s:%zu:%zu: %s", reader->path, mark.line + 1,
                 mark.column + 1, message);
}

void reader_format_error(struct reader *reader, const yaml_node_t *node, const char *format, ...)
{
    char message[sizeof(reader->error->message)];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    locate(reader, reader->error, node->start_mark, message);
}

void reader_warn(struct reader *reader, const yaml_node_t *node, const char *format, ...)
{
    struct config *config = reader->config;
    struct error warning;
    va_list args;

    va_start(args, format);
    vsnprintf(warning.message, sizeof(warning.message), format, args);
    va_end(args);
    locate(reader, &warning, node->start_mark, warning.message);
    *ARRAY_PUSH(config->warnings, config->warning_count) =
        reader_printf(reader, "%s", warning.message);
}

static yaml_node_t *node_at(struct reader *reader, int index)
{
    return yaml_document_get_node(reader->document, index);
}

static const char *text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

bool node_is_null(const yaml_node_t *node)
{
    const char *text = text_of(node);

    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
}

static size_t pair_count(const yaml_node_t *node)
{
    return node->type == YAML_MAPPING_NODE
               ? (size_t)(node->data.mapping.pairs.top - node->data.mapping.pairs.start)
               : 0;
}

static yaml_node_t *key_at(struct reader *reader, const yaml_node_t *mapping, size_t index)
{
    return node_at(reader, mapping->data.mapping.pairs.start[index].key);
}

static yaml_node_t *value_at(struct reader *reader, const yaml_node_t *mapping, size_t index)
{
    return node_at(reader, mapping->data.mapping.pairs.start[index].value);
}

yaml_node_t *reader_find(struct reader *reader, yaml_node_t *mapping, const char *key)
{
    for (size_t i = 0; i < pair_count(mapping); i++)
        if (strcmp(text_of(key_at(reader, mapping, i)), key) == 0)
            return value_at(reader, mapping, i);
    return NULL;
}

/* Also that no key comes twice, which libyaml lets pass. */
static int check_mapping(struct reader *reader, yaml_node_t *node)
{
    struct hashmap seen = {0};
    int r = 0;

    if (node->type != YAML_MAPPING_NODE && !node_is_null(node))
        return reader_fail(reader, node,
                           "%s takes `key: value` pairs. Check the indentation, and the space "
                           "after each colon.",
                           reader->key);

    for (size_t i = 0; r == 0 && i < pair_count(node); i++) {
        yaml_node_t *key = key_at(reader, node, i);
        const yaml_node_t *first = hashmap_put(&seen, slice_of(text_of(key)), key);

        if (key->type != YAML_SCALAR_NODE || strlen(text_of(key)) != key->data.scalar.length)
            r = reader_fail(reader, key, "a key must be a plain word");
        else if (first)
            r = reader_fail(reader, key,
                            "repeated key \"%s\", first on line %zu. Merge the two, or remove one.",
                            text_of(key), first->start_mark.line + 1);
    }
    hashmap_clear(&seen, NULL);
    return r;
}

static int check_known(struct reader *reader, yaml_node_t *node, const struct key *keys)
{
    AUTO(buffer_release) struct buffer known = {0};
    const char *name = text_of(node), *nearest = keys->name;

    for (const struct key *key = keys; key->name; key++)
        if (strcmp(key->name, name) == 0)
            return 0;
    for (const struct key *key = keys; key->name; key++) {
        if (text_distance(name, key->name) < text_distance(name, nearest))
            nearest = key->name;
        buffer_printf(&known, "%s%s", key == keys ? "" : ", ", key->name);
    }
    return reader_fail(reader, node,
                       "unknown key \"%.80s\". Did you mean \"%s\"? The keys here are: %s.", name,
                       nearest, buffer_string(&known));
}

static int read_under(struct reader *reader, const char *key, yaml_node_t *node, read_fn read,
                      void *target)
{
    const char *outer = reader->key;

    reader->key = key;
    int r = read(reader, node, target);
    reader->key = outer;
    return r;
}

int read_mapping(struct reader *reader, yaml_node_t *node, const struct key *keys, void *target)
{
    int r = check_mapping(reader, node);

    for (size_t i = 0; r >= 0 && i < pair_count(node); i++)
        r = check_known(reader, key_at(reader, node, i), keys);

    for (const struct key *key = keys; r >= 0 && key->name; key++) {
        yaml_node_t *value = reader_find(reader, node, key->name);

        if (value)
            r = read_under(reader, key->name, value, key->read, (char *)target + key->offset);
        else if (key->required)
            r = reader_fail(reader, node, "%s lacks the key \"%s\". Add it.", reader->key,
                            key->name);
    }
    return r < 0 ? r : 0;
}

static char *make_array(struct reader *reader, size_t count, size_t size, void *array)
{
    char *elements = reader_alloc(reader, count * size);

    memcpy(array, &elements, sizeof(elements));
    return elements;
}

int read_list(struct reader *reader, yaml_node_t *node, read_fn read, size_t size, void *array,
              size_t *count)
{
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    const yaml_node_item_t *items = is_list ? node->data.sequence.items.start : NULL;
    size_t total = is_list ? (size_t)(node->data.sequence.items.top - items) : !node_is_null(node);
    char *elements = make_array(reader, total, size, array);

    for (*count = 0; *count < total;) {
        size_t i = (*count)++;
        int r = read(reader, is_list ? node_at(reader, items[i]) : node, elements + i * size);

        if (r < 0)
            return r;
    }
    return 0;
}

/* Names appear in paths, variables and commands, so they need no quoting in any. */
static bool is_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((uint8_t)*at) && *at != '_' && (at == name || !strchr("-.@", *at)))
            return false;
    return *name && strlen(name) <= NAME_MAX_LEN;
}

int read_named(struct reader *reader, yaml_node_t *node, read_fn read, size_t size, void *array,
               size_t *count)
{
    char *elements = make_array(reader, pair_count(node), size, array);
    int r = check_mapping(reader, node);

    for (*count = 0; r >= 0 && *count < pair_count(node);) {
        size_t i = (*count)++;
        const char *name = reader_printf(reader, "%s", text_of(key_at(reader, node, i)));

        if (!is_name(name))
            return reader_fail(
                reader, key_at(reader, node, i),
                "\"%.80s\" is not a name. Use up to %d letters, digits and \"_-.@\", "
                "and start with a letter or digit.",
                name, NAME_MAX_LEN);
        memcpy(elements + i * size, &name, sizeof(name));
        r = read_under(reader, name, value_at(reader, node, i), read, elements + i * size);
    }
    return r < 0 ? r : 0;
}

int reader_load(struct reader *reader, const char *path, struct slice *text)
{
    struct config *config = reader->config;
    struct slice *known = hashmap_get(&config->files, slice_of(path));

    if (!known) {
        AUTO(buffer_release) struct buffer contents = {0};
        int r = reader->replay ? -ENOENT : file_read(path, FILE_MAX, &contents);

        if (r < 0)
            return r;
        known = config_keep_file(config, path, buffer_slice(&contents));
    }
    *text = *known;
    return 0;
}

/* libyaml names the symptom. These are the usual causes. */
static const char *syntax_hint(const yaml_parser_t *parser)
{
    static const struct {
        const char *symptom, *hint;
    } hints[] = {
        {"alias", " Put a value that starts with * in quotes: \"*.example.org\"."},
        {"cannot start any token", " Indent with spaces, not tabs, and quote values that start "
                                   "with @, % or a backtick."},
        {"tab character", " Indent with spaces, not tabs."},
        {"mapping values", " Check the indentation, and quote values that hold \": \"."},
        {"block", " Check the indentation, and quote values that start with { or [."},
        {"flow", " Close the bracket, and quote values that hold , { } [ or ]."},
    };
    AUTO(free) char *symptom = xasprintf("%s %s", parser->problem, parser->context ?: "");

    for (size_t i = 0; i < ARRAY_LEN(hints); i++)
        if (strstr(symptom, hints[i].symptom))
            return hints[i].hint;
    return "";
}

static yaml_mark_t mark_at(struct slice text, size_t offset)
{
    yaml_mark_t mark = {0};

    for (size_t i = 0; i < offset && i < text.len; i++) {
        mark.line += text.ptr[i] == '\n';
        mark.column = text.ptr[i] == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

/* Text pasted from a web page looks right, and fails in ways that do not point to the cause. */
static void mention_no_break_space(struct reader *reader, struct slice text)
{
    const char *found = text.len ? memmem(text.ptr, text.len, "\xc2\xa0", 2) : NULL;
    char *message = reader->error->message;
    size_t len = strlen(message);

    if (found)
        snprintf(message + len, sizeof(reader->error->message) - len,
                 " Line %zu of %s has a no-break space, which YAML takes for a letter.",
                 mark_at(text, found - text.ptr).line + 1, reader->path);
}

static int syntax_error(struct reader *reader, const yaml_parser_t *parser, struct slice text)
{
    if (parser->error == YAML_MEMORY_ERROR)
        abort();

    yaml_mark_t mark = parser->problem_mark;
    const char *hint = syntax_hint(parser);
    if (parser->error == YAML_READER_ERROR) {
        hint = " Save the file as UTF-8 text.";
        mark = mark_at(text, parser->problem_offset);
    }

    AUTO(free) char *message = xasprintf("not valid YAML: %s.%s", parser->problem, hint);
    locate(reader, reader->error, mark, message);
    return -EINVAL;
}

static int check_nothing_follows(struct reader *reader, yaml_parser_t *parser, struct slice text)
{
    for (;;) {
        yaml_document_t next;

        if (!yaml_parser_load(parser, &next))
            return syntax_error(reader, parser, text);

        const yaml_node_t *root = yaml_document_get_root_node(&next);
        bool ended = !root;
        int r = 0;
        if (root && !node_is_null(root))
            r = reader_fail(reader, root, "a second document starts here. Remove the \"---\".");
        yaml_document_delete(&next);
        if (ended || r < 0)
            return r;
    }
}

int reader_include(struct reader *reader, const char *path, struct slice text, read_fn read,
                   void *target)
{
    yaml_node_t nothing = {.type = YAML_MAPPING_NODE};
    struct reader inner = *reader;
    yaml_document_t document;
    yaml_parser_t parser;
    int r;

    inner.path = path;
    inner.key = "the file";
    inner.document = &document;
    if (!yaml_parser_initialize(&parser))
        abort();
    yaml_parser_set_input_string(&parser, (const uint8_t *)(text.len ? text.ptr : ""), text.len);

    if (yaml_parser_load(&parser, &document)) {
        r = check_nothing_follows(&inner, &parser, text);
        if (r == 0)
            r = read(&inner, yaml_document_get_root_node(&document) ?: &nothing, target);
        yaml_document_delete(&document);
    } else {
        r = syntax_error(&inner, &parser, text);
    }
    yaml_parser_delete(&parser);
    if (r < 0)
        mention_no_break_space(&inner, text);
    return r;
}
