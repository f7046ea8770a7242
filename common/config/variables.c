#include "common/config/variables.h"

#include <ctype.h>

#include "common/base/cursor.h"
#include "common/config/preset.h"

enum placeholder placeholder_take(struct slice *text)
{
    static const struct slice spellings[] = {
        [PLACEHOLDER_BASE_URL] = SLICE("{base_url}"), [PLACEHOLDER_HOST_URL] = SLICE("{host_url}"),
        [PLACEHOLDER_HOST] = SLICE("{host}"),         [PLACEHOLDER_PORT] = SLICE("{port}"),
        [PLACEHOLDER_TOKEN] = SLICE("{token}"),
    };

    for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
        if (slice_starts_with(*text, spellings[i])) {
            *text = slice_skip(*text, spellings[i].len);
            return i;
        }
    return PLACEHOLDER_NONE;
}

static bool is_name_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '_';
}

/* Other braces are text, so a value may be JSON. */
static bool looks_like_placeholder(struct slice text)
{
    struct cursor in = cursor_of(text);

    return cursor_accept(&in, SLICE("{")) && cursor_span(&in, is_name_byte).len > 0 &&
           cursor_accept(&in, SLICE("}"));
}

static int check_value(struct reader *reader, yaml_node_t *node, const char *value)
{
    for (struct slice rest = slice_of(value); rest.len;) {
        if (placeholder_take(&rest) != PLACEHOLDER_NONE)
            continue;
        if (looks_like_placeholder(rest))
            return reader_fail(reader, node,
                               "%s has an unknown placeholder. Use {base_url}, {host_url}, {host}, "
                               "{port} or {token}. The runtime never gets the secret.",
                               reader->key);
        if (iscntrl((uint8_t)rest.ptr[0]))
            return reader_fail(reader, node, "%s must be one line of text", reader->key);
        rest = slice_skip(rest, 1);
    }
    return 0;
}

static int check_name(struct reader *reader, yaml_node_t *node, const char *text)
{
    struct cursor name = cursor_of(slice_of(text));

    if (!cursor_span(&name, is_name_byte).len || !cursor_finished(&name) || isdigit((uint8_t)*text))
        return reader_fail(reader, node,
                           "%s cannot name a variable. Use letters, digits and \"_\", and do not "
                           "start with a digit.",
                           text);
    return 0;
}

static int read_variable(struct reader *reader, yaml_node_t *node, void *target)
{
    struct variable *variable = target;
    int r = check_name(reader, node, variable->name) ?: read_string(reader, node, &variable->value);

    return r < 0 ? r : check_value(reader, node, variable->value);
}

int read_variables(struct reader *reader, yaml_node_t *node, void *target)
{
    struct variable_list *list = target, added;
    int r =
        read_named(reader, node, read_variable, sizeof(*added.items), &added.items, &added.count);

    if (r < 0)
        return r;
    list->items = preset_join(reader, added.items, added.count, list->items, list->count,
                              sizeof(*list->items));
    list->count += added.count;
    return 0;
}

int read_socket_settings(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("variable", read_string, struct socket_settings, variable),
        REQUIRED_KEY("file", read_string, struct socket_settings, file),
        REQUIRED_KEY("text", read_string, struct socket_settings, text),
        {0},
    };
    const struct socket_settings *settings = target;
    int r = read_mapping(reader, node, keys, target);

    if (r < 0)
        return r;
    if (!*settings->file || *settings->file == '.' || strchr(settings->file, '/'))
        return reader_fail(reader, node, "file must be a plain name, such as config.yml");
    if (!strstr(settings->text, SOCKET_PLACEHOLDER))
        return reader_fail(reader, node, "text must hold " SOCKET_PLACEHOLDER ", for its path");
    return check_name(reader, node, settings->variable);
}
