/* Mappings and lists. document.c parses the text, and values.c reads single values. */
#include "common/config/reader.h"

#include <ctype.h>
#include <stdarg.h>

#include "common/base/memory.h"
#include "common/config/arena.h"
#include "common/config/config.h"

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

/* Within braces, 2,000 is the value 2 and then a key "000". */
static bool is_digit_group(struct reader *reader, const yaml_node_t *mapping, size_t index)
{
    const char *key = text_of(key_at(reader, mapping, index));

    return index > 0 && mapping->data.mapping.style == YAML_FLOW_MAPPING_STYLE &&
           strlen(key) == 3 && strspn(key, "0123456789") == 3 &&
           node_is_null(value_at(reader, mapping, index));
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
        else if (is_digit_group(reader, node, i))
            r = reader_fail(reader, key, "a comma ends a value. Write the number without commas.");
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

int read_versioned(struct reader *reader, yaml_node_t *node, const struct key *keys, void *target)
{
    yaml_node_t *version = reader_find(reader, node, keys->name);
    int r = version ? read_under(reader, keys->name, version, keys->read, target) : 0;

    return r < 0 ? r : read_mapping(reader, node, keys, target);
}

int read_pairs(struct reader *reader, yaml_node_t *node, read_pair_fn read, void *target)
{
    int r = check_mapping(reader, node);

    for (size_t i = 0; r == 0 && i < pair_count(node); i++)
        r = read(reader, key_at(reader, node, i), value_at(reader, node, i), target);
    return r;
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
