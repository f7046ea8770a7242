#include "cli/home/rules.h"

#include <fnmatch.h>

#include "common/base/memory.h"

static const struct {
    const char *name;
    struct slice text;
} embedded[] = {
#include <home_rules.h>
};

static int read_toolchain(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("folder", read_strings, struct toolchain, folders),
        REQUIRED_KEY("share", read_strings, struct toolchain, shared),
        KEY("hide", read_strings, struct toolchain, hidden),
        KEY("variable", read_string, struct toolchain, variable),
        KEY("pass", read_strings, struct toolchain, passed),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

static int read_toolchains(struct reader *reader, yaml_node_t *node, void *target)
{
    struct home_rules *rules = target;

    return read_named(reader, node, read_toolchain, sizeof(struct toolchain), &rules->toolchains,
                      &rules->toolchain_count);
}

static int read_copy(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("file", read_string, struct copied_file, name),
        REQUIRED_KEY("from", read_strings, struct copied_file, sources),
        KEY("lines", read_strings, struct copied_file, lines),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

static int read_copies(struct reader *reader, yaml_node_t *node, void *target)
{
    struct home_rules *rules = target;

    return read_list(reader, node, read_copy, sizeof(struct copied_file), &rules->copies,
                     &rules->copy_count);
}

static int read_rules(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        WHOLE_KEY("toolchains", read_toolchains),
        KEY("programs", read_strings, struct home_rules, programs),
        KEY("usual_path", read_strings, struct home_rules, usual_path),
        KEY("install_parts", read_strings, struct home_rules, install_parts),
        KEY("logins", read_strings, struct home_rules, logins),
        WHOLE_KEY("copy", read_copies),
        KEY("git_keys", read_strings, struct home_rules, git_keys),
        KEY("git_file_keys", read_strings, struct home_rules, git_file_keys),
        KEY("noticed", read_strings, struct home_rules, noticed),
        KEY("caches", read_strings, struct home_rules, caches),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

int home_rules_load(struct home_rules *rules, struct error *error)
{
    *rules = (struct home_rules){NEW(struct config)};
    return reader_include(&(struct reader){.config = rules->memory, .error = error}, embedded->name,
                          embedded->text, read_rules, rules);
}

bool patterns_match(const struct string_list *patterns, const char *text, int flags)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], text, flags) == 0)
            return true;
    return false;
}

void home_rules_release(struct home_rules *rules)
{
    config_free(TAKE_PTR(rules->memory));
}
