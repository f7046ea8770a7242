#include "common/config/vault.h"

#include <ctype.h>

#include "common/base/cursor.h"
#include "common/keys/ticket.h"
#include "common/net/address.h"

static int read_governor_keys(struct reader *reader, yaml_node_t *node, void *target)
{
    const struct string_list *keys = target;
    int r = read_strings(reader, node, target);

    for (size_t i = 0; r == 0 && i < keys->count; i++) {
        AUTO(buffer_release) struct buffer key = {0};

        if (hex_decode(&key, slice_of(keys->items[i])) < 0 || buffer_len(&key) != TICKET_KEY_LEN)
            return reader_fail(reader, node,
                               "each of governor_keys is the 64 hex digits in a governor's "
                               "/run/tower/governor/ticket.pub");
    }
    return r;
}

int read_vault(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("admin_uid", read_count, struct vault_config, admin_uid),
        KEY("governor_keys", read_governor_keys, struct vault_config, governor_keys),
        {0},
    };
    const struct vault_config *vault = target;
    int r = read_mapping(reader, node, keys, target);

    if (r == 0 && vault->admin_uid >= UINT32_MAX)
        return reader_fail(reader, node, "admin_uid is too large for a uid");
    return r;
}

/* Each reader below checks one value and puts it, under its key, in the object at `target`. */

static int read_text(struct reader *reader, yaml_node_t *node, void *target, const char **text)
{
    int r = read_string(reader, node, text);

    if (r < 0)
        return r;
    for (const char *c = *text; *c; c++)
        if (iscntrl((uint8_t)*c))
            return reader_fail(reader, node, "%s must be one line of text", reader->key);
    json_object_set_new(target, reader->key, json_string(*text));
    return 0;
}

static int read_any_text(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *text;

    return read_text(reader, node, target, &text);
}

static bool is_word_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '-' || byte == '_' || byte == '.';
}

static int read_word_into(struct reader *reader, yaml_node_t *node, void *target, const char **text)
{
    int r = read_text(reader, node, target, text);

    if (r < 0)
        return r;

    struct cursor cursor = cursor_of(slice_of(*text));
    if (cursor_span(&cursor, is_word_byte).len == 0 || !cursor_finished(&cursor))
        return reader_fail(reader, node, "%s may hold only letters, digits, '-', '_' and '.'",
                           reader->key);
    return 0;
}

static int read_word(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *text;

    return read_word_into(reader, node, target, &text);
}

static int read_header_name(struct reader *reader, yaml_node_t *node, void *target)
{
    static const char *const framing[] = {
        "Host", "Content-Length", "Transfer-Encoding", "TE", "Upgrade", "Connection", "Expect"};
    const char *name;
    int r = read_word_into(reader, node, target, &name);

    for (size_t i = 0; r == 0 && i < ARRAY_LEN(framing); i++)
        if (strcasecmp(name, framing[i]) == 0)
            return reader_fail(reader, node, "%s frames the request and cannot carry a credential",
                               framing[i]);
    return r;
}

static int read_format(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *format;

    if (node->type == YAML_MAPPING_NODE)
        return reader_fail(reader, node, "put the format in quotes: \"{secret}\"");

    int r = read_text(reader, node, target, &format);
    if (r < 0)
        return r;

    const char *place = strstr(format, SECRET_PLACEHOLDER);
    if (!place || strstr(place + 1, SECRET_PLACEHOLDER))
        return reader_fail(reader, node, "%s must hold {secret} once: \"Bearer {secret}\"",
                           reader->key);
    return 0;
}

static int read_path_format(struct reader *reader, yaml_node_t *node, void *target)
{
    int r = read_format(reader, node, target);
    const char *path = json_text_at(target, "path");

    if (r >= 0 && (*path != '/' || path[strlen(path) - 1] == '/' || strpbrk(path, "?# ")))
        return reader_fail(reader, node,
                           "path starts with /, and has no space, query or closing slash, as in "
                           "\"/bot{secret}\"");
    return r;
}

static int read_username(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *name;
    int r = read_text(reader, node, target, &name);

    if (r == 0 && strchr(name, ':'))
        return reader_fail(reader, node, "a Basic username cannot hold ':' (RFC 7617, 2)");
    return r;
}

static int read_endpoint(struct reader *reader, yaml_node_t *node, void *target)
{
    struct url url;
    int r = read_url(reader, node, &url);

    if (r == 0 && !url.tls)
        return reader_fail(reader, node, "%s must be https://, since a key is sent to it",
                           reader->key);
    return r < 0 ? r : read_any_text(reader, node, target);
}

static int read_client_auth(struct reader *reader, yaml_node_t *node, void *target)
{
    static const char *const ways[] = {"basic", "body", NULL};
    int r = read_choice(reader, node, ways);

    return r < 0 ? r : json_object_set_new(target, reader->key, json_string(ways[r]));
}

static int read_repositories(struct reader *reader, yaml_node_t *node, void *target)
{
    struct string_list names = {0};
    AUTO(json_decref) json_t *list = json_array();
    int r = read_strings(reader, node, &names);

    if (r < 0)
        return r;
    for (size_t i = 0; i < names.count; i++) {
        if (strchr(names.items[i], '/'))
            return reader_fail(reader, node, "name %s without its owner", names.items[i]);
        json_array_append_new(list, json_string(names.items[i]));
    }
    json_object_set(target, "repositories", list);
    return 0;
}

#define OPTIONAL(name, read) WHOLE_KEY(name, read)
#define REQUIRED(name, read)                                                                       \
    {                                                                                              \
        name, read, 0, true                                                                        \
    }
#define TYPE OPTIONAL("type", read_word)

/* Defaults are spelled out in the JSON, so that writing one down does not unbind a stored key. */
static const struct injection_kind {
    const char *type;
    const char *defaults;
    struct key keys[9];
} injections[] = {
    {"header",
     "{\"format\": \"{secret}\"}",
     {TYPE, REQUIRED("header", read_header_name), OPTIONAL("format", read_format)}},
    {"query", "{}", {TYPE, REQUIRED("query", read_word)}},
    {"path", "{}", {TYPE, REQUIRED("path", read_path_format)}},
    {"basic", "{}", {TYPE, OPTIONAL("username", read_username)}},
    {"sigv4", "{}", {TYPE, REQUIRED("service", read_word), REQUIRED("region", read_word)}},
    {"oauth2",
     "{\"client_auth\": \"basic\", \"header\": \"Authorization\", \"format\": \"Bearer {secret}\"}",
     {TYPE, REQUIRED("token_url", read_endpoint), OPTIONAL("client_id", read_any_text),
      OPTIONAL("scope", read_any_text), OPTIONAL("audience", read_any_text),
      OPTIONAL("client_auth", read_client_auth), OPTIONAL("header", read_header_name),
      OPTIONAL("format", read_format)}},
    {"github_app",
     "{\"api_url\": \"https://api.github.com\"}",
     {TYPE, REQUIRED("app_id", read_word), REQUIRED("installation_id", read_word),
      OPTIONAL("api_url", read_endpoint), OPTIONAL("repositories", read_repositories),
      OPTIONAL("username", read_username)}},
};

/* Gives an index into `injections`. The first three need no `type`: their key names them. */
static int find_injection(struct reader *reader, yaml_node_t *node)
{
    const char *types[ARRAY_LEN(injections) + 1] = {0};

    if (node->type != YAML_MAPPING_NODE)
        return reader_fail(reader, node,
                           "inject takes keys, as in {header: Authorization, format: \"Bearer "
                           "{secret}\"} or {type: basic}");

    yaml_node_t *type = reader_find(reader, node, "type");
    if (!type)
        return reader_find(reader, node, "query") ? 1 : reader_find(reader, node, "path") ? 2 : 0;

    for (size_t i = 0; i < ARRAY_LEN(injections); i++)
        types[i] = injections[i].type;
    reader->key = "type";
    return read_choice(reader, type, types);
}

int read_inject(struct reader *reader, yaml_node_t *node, void *target)
{
    json_t **inject = target;

    if (node->type == YAML_SCALAR_NODE && strcmp((char *)node->data.scalar.value, "none") == 0) {
        json_decref(TAKE_PTR(*inject));
        return 0;
    }

    int r = find_injection(reader, node);
    if (r < 0)
        return r;

    const struct injection_kind *injection = &injections[r];
    AUTO(json_decref) json_t *settings = json_loads(injection->defaults, 0, NULL);
    r = read_mapping(reader, node, injection->keys, settings);
    if (r < 0)
        return r;
    json_object_set_new(settings, "type", json_string(injection->type)); /* In its one spelling. */

    json_decref(*inject); /* A preset's. */
    *inject = TAKE_PTR(settings);
    return 0;
}
