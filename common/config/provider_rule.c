#include <ctype.h>

#include "common/base/memory.h"
#include "common/config/config.h"

static int read_rule_provider(struct reader *reader, yaml_node_t *node, void *target)
{
    struct error cause;
    const char *name;
    int r = read_string(reader, node, &name);

    if (r < 0)
        return r;
    if (config_require_provider(reader->config, name, target, &cause) < 0)
        return reader_fail(reader, node, "%s", cause.message);
    return 0;
}

static int read_method(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *text;
    char *method;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;
    method = reader_alloc(reader, strlen(text) + 1);
    for (size_t i = 0; text[i]; i++)
        method[i] = (char)toupper((uint8_t)text[i]);
    if (!*method || method[strspn(method, METHOD_LETTERS)])
        return reader_fail(reader, node,
                           "\"%s\" is not an HTTP method; write a list such as [GET, POST], or "
                           "remove \"methods\" for all",
                           text);
    *(const char **)target = method;
    return 0;
}

static const char *segment_fault(struct slice segment, bool last)
{
    if (segment.len == 0 && !last)
        return "has two slashes in a row";
    if (slice_equal(segment, SLICE(".")) || slice_equal(segment, SLICE("..")))
        return "has a dot segment, which no request may have";
    if (segment.len > 2 && memmem(segment.ptr, segment.len, "**", 2))
        return "has ** inside a segment; it stands alone, as in /items/**";
    return NULL;
}

const char *path_pattern_fault(const char *pattern)
{
    struct slice segment, rest = slice_of(pattern + 1);
    const char *fault = NULL;

    if (*pattern != '/')
        return "must start with /, below the provider's URL";
    if (strpbrk(pattern, "?#"))
        return "has a query or fragment; rules match the path alone";
    if (strpbrk(pattern, "{}"))
        return "has a placeholder; write * for one segment";
    if (strcasestr(pattern, "%2a"))
        return "has an escaped star; write * for any text";
    for (const char *at = pattern; *at; at++) {
        if (!isgraph((uint8_t)*at))
            return "has a space or a character outside ASCII; percent-encode it, as in %20";
        if (*at == '%' && !(isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])))
            return "has a % without two hex digits; write %25";
    }
    for (bool more = true; more && !fault;) {
        more = slice_cut(rest, '/', &segment, &rest);
        fault = segment_fault(segment, !more);
    }
    return fault;
}

static int read_path_pattern(struct reader *reader, yaml_node_t *node, void *target)
{
    const char **pattern = target, *fault;
    int r = read_string(reader, node, pattern);

    if (r < 0)
        return r;
    fault = **pattern ? path_pattern_fault(*pattern) : "is empty";
    return fault ? reader_fail(reader, node, "the path \"%s\" %s", *pattern, fault) : 0;
}

static int read_repository(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *text, *path, *fault;
    struct slice name;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;
    name = slice_skip(slice_of(text), *text == '/');
    name.len -= slice_ends_with(name, SLICE("/"));
    name.len -= slice_ends_with(name, SLICE(".git")) ? strlen(".git") : 0;
    if (name.len == 0 || strchr(text, ':') || !strcmp(text, "true") || !strcmp(text, "false"))
        return reader_fail(reader, node,
                           "\"%s\" is not a repository; write a list such as [acme/site], [\"**\"] "
                           "for all, or [] for none",
                           text);

    path = reader_printf(reader, "/%.*s", SLICE_ARG(name));
    fault = path_pattern_fault(path);
    *(const char **)target = path + 1;
    return fault ? reader_fail(reader, node, "the repository \"%s\" %s", text, fault) : 0;
}

static int read_each(struct reader *reader, yaml_node_t *node, read_fn read,
                     struct string_list *list)
{
    return read_list(reader, node, read, sizeof(*list->items), &list->items, &list->count);
}

int read_methods(struct reader *reader, yaml_node_t *node, void *target)
{
    return read_each(reader, node, read_method, target);
}

int read_paths(struct reader *reader, yaml_node_t *node, void *target)
{
    return read_each(reader, node, read_path_pattern, target);
}

static int read_fetch(struct reader *reader, yaml_node_t *node, void *target)
{
    struct provider_rule *rule = target;

    rule->git = true;
    rule->fetch_any = false;
    return read_each(reader, node, read_repository, &rule->fetch);
}

static int read_push(struct reader *reader, yaml_node_t *node, void *target)
{
    struct provider_rule *rule = target;

    rule->git = true;
    return read_each(reader, node, read_repository, &rule->push);
}

static int read_name_pattern(struct reader *reader, yaml_node_t *node, void *target)
{
    const char **pattern = target;
    int r = read_string(reader, node, pattern);

    for (const char *at = r < 0 ? "" : *pattern; *at; at++)
        if (!isgraph((uint8_t)*at) || *at == ',')
            return reader_fail(reader, node,
                               "\"%s\" has a space, a comma or a character outside ASCII. Write a "
                               "list of names, as in [a, \"b-*\"], with * for such a character.",
                               *pattern);
    return r;
}

static int read_names(struct reader *reader, yaml_node_t *node, void *target)
{
    return read_each(reader, node, read_name_pattern, target);
}

char *ref_of_branch(const char *branch)
{
    return xasprintf("%s%s", strncmp(branch, "refs/", strlen("refs/")) ? "refs/heads/" : "",
                     branch);
}

static int read_branch(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *name, *fault;
    struct slice segment;
    int r = read_string(reader, node, &name);

    if (r < 0)
        return r;

    AUTO(free) char *ref = ref_of_branch(name);
    for (struct slice rest = slice_of(ref); r == 0;) {
        r = !slice_cut(rest, '/', &segment, &rest);
        if ((fault = segment.len ? segment_fault(segment, r) : "has an empty part"))
            return reader_fail(reader, node, "the branch \"%s\" %s", name, fault);
    }
    *(const char **)target = reader_printf(reader, "%s", ref);
    return 0;
}

static int read_branches(struct reader *reader, yaml_node_t *node, void *target)
{
    return read_each(reader, node, read_branch, target);
}

static const struct key provider_keys[] = {
    REQUIRED_KEY("name", read_rule_provider, struct provider_rule, provider),
    KEY("methods", read_methods, struct provider_rule, methods),
    KEY("paths", read_paths, struct provider_rule, paths),
    WHOLE_KEY("fetch", read_fetch),
    WHOLE_KEY("push", read_push),
    KEY("branches", read_branches, struct provider_rule, branches),
    KEY("delete", read_bool, struct provider_rule, deletes),
    KEY("models", read_names, struct provider_rule, models),
    KEY("server_tools", read_names, struct provider_rule, server_tools),
    KEY("tools", read_names, struct provider_rule, tools),
    KEY("mcp_methods", read_names, struct provider_rule, mcp_methods),
    KEY("environments", read_rule_environments, struct provider_rule, rule.environments),
    KEY("deny", read_bool, struct provider_rule, rule.deny),
    KEY("approve", read_bool, struct provider_rule, rule.approve),
    {0},
};

/* Copied whole from an API's reference, such a path matches nothing: a deny would let all pass. */
static void warn_if_base_repeats(struct reader *reader, yaml_node_t *node,
                                 const struct provider_rule *rule)
{
    struct slice base = rule->provider->upstream.url.path;

    for (size_t i = 0; base.len > 0 && i < rule->paths.count; i++) {
        const char *path = rule->paths.items[i];

        if (slice_starts_with(slice_of(path), base) && path[base.len] == '/')
            reader_warn(reader, node,
                        "paths start below the provider's URL, so \"%s\" means %.*s%s. Did you "
                        "mean \"%s\"?",
                        path, SLICE_ARG(base), path, path + base.len);
    }
}

/* A key that nothing would ever be checked against would let all pass. */
static int check_wants_are_read(struct reader *reader, yaml_node_t *node,
                                const struct provider_rule *rule)
{
    const struct provider *provider = rule->provider;

    if ((rule->models.count || rule->server_tools.count) && !provider->apis.items[0]->request)
        return reader_fail(
            reader, node,
            "\"models\" and \"server_tools\" are for a model's API. Give provider %s "
            "a preset such as openai, or `api: openai`.",
            provider->name);
    if ((rule->tools.count || rule->mcp_methods.count) && !provider->mcp)
        return reader_fail(reader, node,
                           "\"tools\" and \"mcp_methods\" are for an MCP server. Give provider %s "
                           "`mcp: true`. A model's own tools go under \"server_tools\".",
                           provider->name);
    if ((rule->branches.count || rule->deletes) && !rule->push.count)
        return reader_fail(
            reader, node,
            "\"branches\" and \"delete\" are about the repositories in \"push\". Add "
            "those, or push: [\"**\"] for all.");
    return 0;
}

int read_provider_rule(struct reader *reader, yaml_node_t *node, void *target)
{
    struct provider_rule *rule = target;
    int r;

    *rule = (struct provider_rule){.rule = rule_at(reader, node), .fetch_any = true};
    r = node->type == YAML_MAPPING_NODE ? read_mapping(reader, node, provider_keys, rule)
                                        : read_rule_provider(reader, node, &rule->provider);
    if (r < 0)
        return r;

    /* A git host is read-only until `push` says otherwise, and a deny covers only what it names. */
    if (rule->rule.deny)
        rule->fetch_any = false;
    else
        rule->git |= rule->provider->git;
    if (rule->git && (rule->methods.count || rule->paths.count))
        return reader_fail(reader, node,
                           "a rule for git names repositories in \"fetch\" and \"push\", and takes "
                           "no \"methods\" or \"paths\"");
    warn_if_base_repeats(reader, node, rule);
    return rule_check(reader, node, &rule->rule) ?: check_wants_are_read(reader, node, rule);
}
