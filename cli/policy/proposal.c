#include "cli/policy/proposal.h"

#include <ctype.h>

#include "cli/policy/ask.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

json_t *proposal_new(const struct operator_config *who, const char *section, json_t *rule,
                     const char *caveat)
{
    if (json_is_object(rule))
        json_object_set_new(rule, "environments", json_pack("[s]", who->environment));
    return json_pack("{s:s,s:s,s:o*,s:s*}", "profile", who->profile->name, "section", section,
                     "rule", rule, "caveat", caveat);
}

static int compare(const json_t *a, const json_t *b)
{
    return json_is_integer(a) ? (int)(json_integer_value(a) - json_integer_value(b))
                              : strcmp(json_string_value(a), json_string_value(b));
}

/* Lists stay sorted, so that equal sets are equal lists. */
static void add_all(json_t *set, const json_t *more)
{
    for (size_t i = 0; i < json_array_size(more); i++) {
        json_t *value = json_array_get(more, i);
        size_t at = 0;

        while (at < json_array_size(set) && compare(json_array_get(set, at), value) < 0)
            at++;
        if (!json_equal(json_array_get(set, at), value))
            json_array_insert(set, at, value);
    }
}

/* Proposals that differ in this key of their rule alone become one. */
static void merge_on(json_t *proposals, const char *key)
{
    AUTO(json_decref) json_t *all = json_copy(proposals), *lists = json_object();

    json_array_clear(proposals);
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *proposal = json_array_get(all, i), *first;
        json_t *list = json_object_get(json_object_get(proposal, "rule"), key);
        AUTO(json_decref) json_t *own = json_copy(list);
        AUTO(free) char *rest = NULL;

        json_array_clear(list);
        rest = json_dumps(proposal, JSON_SORT_KEYS);
        first = json_object_get(lists, rest);
        if (!first) {
            first = list ?: json_null();
            json_object_set(lists, rest, first);
            json_array_append(proposals, proposal);
        }
        add_all(first, own);
    }
}

static size_t environments_using(const struct config *config, const char *profile)
{
    unsigned used = 0;

    for (size_t i = 0; i < config->operator_count; i++)
        if (strcmp(config->operators[i].profile->name, profile) == 0)
            used |= 1U << config->operators[i].environment_kind;
    return __builtin_popcount(used);
}

static void drop_defaults(json_t *proposal, const struct config *config)
{
    json_t *rule = json_object_get(proposal, "rule"), *ports = json_object_get(rule, "port");

    if (json_array_size(json_object_get(rule, "environments")) ==
        environments_using(config, text_at(proposal, "profile")))
        json_object_del(rule, "environments");
    if (json_array_size(ports) == 1)
        json_object_set(rule, "port", json_array_get(ports, 0));
    if (json_number_at(rule, "port") == CONNECT_DEFAULT_PORT)
        json_object_del(rule, "port");
    if (json_object_size(rule) == 1)
        json_object_set(proposal, "rule", json_object_get(rule, "host"));
}

void proposals_condense(json_t *proposals, const struct config *config)
{
    static const char *const keys[] = {"environments", "port",        "methods", "paths",
                                       "fetch",        "push",        "models",  "server_tools",
                                       "tools",        "mcp_methods", "branches"};

    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        merge_on(proposals, keys[i]);
    for (size_t i = 0; i < json_array_size(proposals); i++)
        drop_defaults(json_array_get(proposals, i), config);
}

static bool needs_quotes(const char *text)
{
    return !isalpha((uint8_t)*text) || text[strspn(text, NAME_LETTERS)] ||
           strcasecmp(text, "null") == 0;
}

/* JSON is YAML already. Only the quotes that a person would leave out are left out. */
static void put_scalar(struct buffer *out, const json_t *value)
{
    const char *text = json_string_value(value);
    AUTO(free) char *quoted = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

    buffer_append(out, slice_of(text && !needs_quotes(text) ? text : quoted));
}

static void put_value(struct buffer *out, const json_t *value)
{
    if (!json_is_array(value)) {
        put_scalar(out, value);
        return;
    }
    buffer_printf(out, "[");
    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_printf(out, "%s", i ? ", " : "");
        put_scalar(out, json_array_get(value, i));
    }
    buffer_printf(out, "]");
}

static void put_rule(struct buffer *out, json_t *rule)
{
    const char *key, *before = "{";
    json_t *value;

    if (!json_is_object(rule)) {
        put_scalar(out, rule);
        return;
    }
    json_object_foreach(rule, key, value) {
        buffer_printf(out, "%s%s: ", before, key);
        put_value(out, value);
        before = ", ";
    }
    buffer_printf(out, "}");
}

static void put_entry(struct buffer *out, const json_t *proposal)
{
    const char *caveat = text_at(proposal, "caveat");
    json_t *rule = json_object_get(proposal, "rule");

    if (*caveat)
        buffer_printf(out, "      # %s\n", caveat);
    if (rule) {
        buffer_printf(out, "      %s- ", *caveat ? "# " : "");
        put_rule(out, rule);
        buffer_printf(out, "\n");
    }
}

static void put_section(struct buffer *out, const json_t *proposals, const char *profile,
                        const char *section)
{
    bool is_switch = strcmp(section, "region_api") == 0, begun = false;

    for (size_t i = 0; i < json_array_size(proposals); i++) {
        const json_t *proposal = json_array_get(proposals, i);

        if (strcmp(text_at(proposal, "profile"), profile) != 0 ||
            strcmp(text_at(proposal, "section"), section) != 0)
            continue;
        if (!begun)
            buffer_printf(out, "    %s:%s\n", section, is_switch ? " true" : "");
        begun = true;
        if (!is_switch)
            put_entry(out, proposal);
    }
}

void proposals_to_yaml(const json_t *proposals, const struct config *config, struct buffer *out)
{
    static const char *const sections[] = {"region_api", "providers", "connect"};

    buffer_printf(out, "profiles:\n");
    for (size_t i = 0; i < config->profile_count; i++) {
        AUTO(buffer_release) struct buffer body = {0};

        for (size_t j = 0; j < ARRAY_LEN(sections); j++)
            put_section(&body, proposals, config->profiles[i].name, sections[j]);
        if (buffer_len(&body))
            buffer_printf(out, "  %s:\n%s", config->profiles[i].name, buffer_string(&body));
    }
}
