/* The readers of single values that reader.h declares. */
#include "common/config/reader.h"

#include "common/net/address.h"

int read_string(struct reader *reader, yaml_node_t *node, void *target)
{
    if (node->type != YAML_SCALAR_NODE)
        return reader_fail(reader, node,
                           "%s takes one value, not a list or a mapping. Put it in quotes if it "
                           "starts with { or [.",
                           reader->key);

    const char *text = (const char *)node->data.scalar.value;
    if (node_is_null(node) || !*text)
        return reader_fail(reader, node, "%s has no value%s. Give it one, or remove the line.",
                           reader->key, *text == '~' ? " (\"~\" means none in YAML)" : "");
    if (strlen(text) != node->data.scalar.length)
        return reader_fail(reader, node, "%s holds a NUL character. Remove it.", reader->key);
    *(const char **)target = reader_printf(reader, "%s", text);
    return 0;
}

int read_first_version(struct reader *reader, yaml_node_t *node, void *unused)
{
    const char *version;
    int r = read_string(reader, node, &version);

    (void)unused;
    if (r == 0 && strcmp(version, "1") != 0)
        return reader_fail(reader, node,
                           "this file has version %.20s, and this Tower reads version 1. Upgrade "
                           "Tower, or correct the version.",
                           version);
    return r;
}

int read_strings(struct reader *reader, yaml_node_t *node, void *target)
{
    struct string_list *list = target;
    int r = read_list(reader, node, read_string, sizeof(*list->items), &list->items, &list->count);

    if (r == 0 && list->count == 0)
        return reader_fail(reader, node, "%s is empty. List at least one, or remove the key.",
                           reader->key);
    return r;
}

int read_choice(struct reader *reader, yaml_node_t *node, const char *const *choices)
{
    AUTO(buffer_release) struct buffer listed = {0};
    const char *text;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0)
            return i;
        buffer_printf(&listed, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    return reader_fail(reader, node, "%s cannot be \"%.80s\". Use %s.", reader->key, text,
                       buffer_string(&listed));
}

int read_bool(struct reader *reader, yaml_node_t *node, void *target)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", NULL};
    int r = read_choice(reader, node, words);

    if (r < 0)
        return reader_fail(reader, node, "%s takes true or false", reader->key);
    *(bool *)target = r % 2;
    return 0;
}

static int read_number(struct reader *reader, yaml_node_t *node, uint64_t max, const char *wanted,
                       uint64_t *number)
{
    const char *text;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;

    /* A leading zero means octal to some YAML readers. */
    if (text[0] == '0' || text_parse_uint(slice_of(text), max, number) < 0)
        return reader_fail(reader, node, "%s cannot be \"%.80s\". Give %s, in plain digits.",
                           reader->key, text, wanted);
    return 0;
}

int read_count(struct reader *reader, yaml_node_t *node, void *target)
{
    return read_number(reader, node, INT64_MAX / 2, "a whole number from 1", target);
}

int read_port(struct reader *reader, yaml_node_t *node, void *target)
{
    uint64_t port;
    int r = read_number(reader, node, UINT16_MAX, "a port from 1 to 65535", &port);

    if (r == 0)
        *(uint16_t *)target = (uint16_t)port;
    return r;
}

static int read_quantity(struct reader *reader, yaml_node_t *node,
                         int (*parse)(const char *, uint64_t *), const char *examples,
                         uint64_t *quantity)
{
    const char *text;
    int r = read_string(reader, node, &text);

    if (r == 0 && (parse(text, quantity) < 0 || *quantity == 0))
        return reader_fail(reader, node,
                           "%s cannot be \"%.80s\". Give a whole number above zero with its unit, "
                           "such as %s.",
                           reader->key, text, examples);
    return r;
}

int read_duration(struct reader *reader, yaml_node_t *node, void *target)
{
    return read_quantity(reader, node, text_parse_duration, "500ms, 2s, 10m, 8h or 30d", target);
}

int read_size(struct reader *reader, yaml_node_t *node, void *target)
{
    return read_quantity(reader, node, text_parse_size, "64KiB, 500MiB or 2GiB", target);
}

int read_address(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *text;
    int r = read_string(reader, node, &text);

    if (r == 0 && socket_address_parse(text, target, reader->error) < 0)
        return reader_fail(reader, node, "%s: %s", reader->key, reader->error->message);
    return r;
}

int read_url(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *text;
    int r = read_string(reader, node, &text);

    if (r == 0 && url_parse(slice_of(text), target, reader->error) < 0)
        return reader_fail(reader, node, "%s: %s", reader->key, reader->error->message);
    return r;
}

int read_path(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *text;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;
    if (text[0] == '~')
        return reader_fail(reader, node,
                           "%s starts with \"~\", which is a different home for you, root and each "
                           "service. Write the whole path, or one relative to this file.",
                           reader->key);
    *(const char **)target =
        text[0] == '/' ? text : reader_printf(reader, "%s/%s", reader->folder, text);
    return 0;
}
