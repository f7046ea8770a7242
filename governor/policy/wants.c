#include "governor/policy/wants.h"

#include <ctype.h>

#include "common/base/glob.h"
#include "common/config/api.h"

static struct slice lower(struct slice text, char storage[WANT_NAME_MAX])
{
    text = slice_head(text, WANT_NAME_MAX);
    for (size_t i = 0; i < text.len; i++)
        storage[i] = (char)tolower((uint8_t)text.ptr[i]);
    return (struct slice){storage, text.len};
}

static bool is_listed(const struct string_list *patterns, struct want want, bool in_any_case)
{
    char name_storage[WANT_NAME_MAX], pattern_storage[WANT_NAME_MAX];
    struct slice name = in_any_case ? lower(want.name, name_storage) : want.name;

    for (size_t i = 0; i < patterns->count; i++) {
        struct slice pattern = slice_of(patterns->items[i]);

        if (in_any_case)
            pattern = lower(pattern, pattern_storage);
        if (want.kind == WANT_BRANCH || want.kind == WANT_DELETION
                ? glob_matches_path(pattern, name)
                : glob_matches(pattern, name) || (want.kind == WANT_SERVER_TOOL &&
                                                  glob_matches(pattern, server_tool_family(name))))
            return true;
    }
    return false;
}

/* A rule with neither list is about all that an MCP server does. */
static bool covers(const struct provider_rule *rule, struct want want, bool in_any_case)
{
    if (want.kind == WANT_TOOL || want.kind == WANT_MCP_METHOD)
        return (!rule->tools.count && !rule->mcp_methods.count) ||
               is_listed(want.kind == WANT_TOOL ? &rule->tools : &rule->mcp_methods, want,
                         in_any_case);
    if (want.kind == WANT_SERVER_TOOL)
        return is_listed(&rule->server_tools, want, in_any_case);
    return !rule->branches.count || is_listed(&rule->branches, want, in_any_case);
}

bool rule_allows(const struct provider_rule *rule, const struct question *question)
{
    const struct frame_request *request = question->request;
    bool may_say_later = request->part == PART_START;

    /* An `approve` rule allows only what it holds, and the steps that lead up to that. */
    if (rule->models.count && question->model.kind &&
        !is_listed(&rule->models, question->model, false))
        return false;
    if (rule->models.count && !question->model.kind && !may_say_later &&
        (request->needs_model || rule->rule.approve))
        return false;
    if (question->want.kind == WANT_NOTHING)
        return !(rule->rule.approve && rule->server_tools.count) || may_say_later;
    return covers(rule, question->want, false) &&
           (question->want.kind != WANT_DELETION || rule->deletes);
}

bool rule_guards(const struct provider_rule *rule, const struct question *question)
{
    bool narrows = rule->server_tools.count || rule->tools.count || rule->mcp_methods.count ||
                   rule->branches.count || (rule->deletes && rule->rule.deny);

    /* A call that names no model may get any. */
    if (rule->models.count &&
        (question->model.kind
             ? !is_listed(&rule->models, question->model, true)
             : !question->request->needs_model || question->request->part == PART_START))
        return false;
    if (!narrows || question->want.kind == WANT_NOTHING)
        return !narrows;
    return covers(rule, question->want, true) &&
           (question->want.kind == WANT_DELETION || !(rule->deletes && rule->rule.deny));
}
