#include "cli/home/gitconfig.h"

#include <ctype.h>
#include <fnmatch.h>

#include "cli/base/process.h"
#include "cli/home/copies.h"
#include "cli/home/programs.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/text.h"

#define MAX_DEPTH 10 /* git's own limit. */
#define MAX_FILES 64
#define COPIES ".config/git/from-host"
/* Ends each line that is carried over, and so tells it from what a run has set. */
#define MARK " # from the host"

struct carrier {
    struct home *home;
    const struct shell *shell;
    const struct home_rules *rules;
    const char *project;
    unsigned files_read, files_made;
    json_t *shorthands;
};

void gitconfig_user_files(const struct shell *shell, char *paths[GIT_USER_FILES])
{
    bool is_named = shell_variable(shell, "GIT_CONFIG_GLOBAL") != NULL;

    paths[0] = is_named ? NULL : shell_expand(shell, "$XDG_CONFIG_HOME/git/config");
    paths[1] = shell_expand(shell, is_named ? "$GIT_CONFIG_GLOBAL" : "~/.gitconfig");
}

static void append_quoted(struct buffer *out, struct slice text)
{
    buffer_printf(out, "\"");
    text_escape_for_git(out, text);
    buffer_printf(out, "\"");
}

/* `key` is "section.name" or "section.subsection.name". A key without a value is true. */
static void append_entry(struct buffer *out, const char *key, const char *value)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');

    buffer_printf(out, "[%.*s%s", (int)(first - key), key, first == last ? "" : " ");
    if (first != last)
        append_quoted(out, (struct slice){first + 1, last - first - 1});
    buffer_printf(out, "]\n\t%s = ", last + 1);
    append_quoted(out, slice_of(value ?: "true"));
    buffer_printf(out, MARK "\n");
}

static void append_as_file(struct carrier *carrier, struct buffer *out, const char *key,
                           const char *text)
{
    if (!text || !*text)
        return;

    AUTO(free) char *inside = xasprintf("~/" COPIES "/%u", ++carrier->files_made);
    home_write(carrier->home, inside + strlen("~/"), text);
    append_entry(out, key, inside);
}

static void carry_named_file(struct carrier *carrier, struct buffer *out, const char *key,
                             const char *spelled)
{
    AUTO(free) char *path = shell_expand(carrier->shell, spelled);
    AUTO(free) char *text = home_read_original(carrier->home, carrier->project, path);

    if (!strchr("/~$", *spelled)) /* Relative to the repository. */
        append_entry(out, key, spelled);
    append_as_file(carrier, out, key, text);
}

static char *beside(const struct carrier *carrier, const char *file, const char *spelled)
{
    if (*spelled == '/' || *spelled == '~')
        return shell_expand(carrier->shell, spelled);

    AUTO(free) char *folder = path_parent(file);
    return path_join(folder, spelled);
}

/* In a `gitdir` condition, "./" stands for the folder of the file that holds it. */
static char *anchor_condition(const char *key, const char *file)
{
    const char *pattern = strchr(key, ':');
    AUTO(free) char *real = realpath(file, NULL);

    if (!real || fnmatch("includeif.gitdir*", key, 0) != 0 || !pattern ||
        strncmp(pattern, ":./", 3) != 0)
        return xstrdup(key);
    return xasprintf("%.*s:%.*s%s", (int)(pattern - key), key, (int)(strrchr(real, '/') - real),
                     real, pattern + 2);
}

static void carry_file(struct carrier *carrier, struct buffer *out, const char *file,
                       unsigned depth);

static void carry_include(struct carrier *carrier, struct buffer *out, const char *file,
                          const char *key, const char *value, unsigned depth)
{
    AUTO(free) char *included = beside(carrier, file, value);
    AUTO(free) char *condition = anchor_condition(key, file);
    AUTO(buffer_release) struct buffer text = {0};

    carry_file(carrier, strcmp(key, "include.path") == 0 ? out : &text, included, depth + 1);
    append_as_file(carrier, out, condition, buffer_string(&text));
}

static void carry_entry(struct carrier *carrier, struct buffer *out, const char *file,
                        const char *key, const char *value, unsigned depth)
{
    if (value && (strcmp(key, "include.path") == 0 || fnmatch("includeif.*.path", key, 0) == 0)) {
        carry_include(carrier, out, file, key, value, depth);
    } else if (value && patterns_match(&carrier->rules->git_file_keys, key, 0)) {
        carry_named_file(carrier, out, key, value);
    } else if (value && fnmatch("url.*.insteadof", key, 0) == 0) {
        const char *base = key + strlen("url.");

        json_object_set_new(carrier->shorthands, value,
                            json_stringn(base, strrchr(key, '.') - base));
    } else if (patterns_match(&carrier->rules->git_keys, key, 0)) {
        /* A shell command may hold a token, and counts on the host's programs. */
        if (!value || *value != '!')
            append_entry(out, key, value);
    }
}

static void carry_file(struct carrier *carrier, struct buffer *out, const char *file,
                       unsigned depth)
{
    AUTO(free) char *original = home_read_original(carrier->home, carrier->project, file);
    /* The user's PATH may lead to what a run wrote. */
    AUTO(free) char *git = file && original ? program_find(SYSTEM_PATH, "git") : NULL;
    AUTO(buffer_release) struct buffer listed = {0};

    if (!git || depth > MAX_DEPTH || carrier->files_read++ >= MAX_FILES)
        return;
    if (process_run((const char *[]){git, "-C", "/", "--git-dir=/dev/null", "config", "--file",
                                     file, "--no-includes", "--list", "-z", NULL},
                    &listed) != 0)
        return log_warning("git cannot read %s, so the run lacks its settings", file);

    const char *entry = buffer_string(&listed), *end = entry + buffer_len(&listed);
    for (; entry < end; entry += strlen(entry) + 1) {
        const char *key_end = strchrnul(entry, '\n');
        AUTO(free) char *key = xstrndup(entry, key_end - entry);

        carry_entry(carrier, out, file, key, *key_end ? key_end + 1 : NULL, depth);
    }
}

/* A section's heading and a key's name, as one text. */
static char *name_of(const char *heading, const char *line)
{
    line += strspn(line, " \t");
    return xasprintf("%s%.*s", heading, (int)strcspn(line, " \t="), line);
}

/* Appends the lines that are marked, or else those that are not, with their sections' headings.
 * The names of the latter are added to `own`, and the former yield to them. */
static void append_lines(struct buffer *out, const char *text, bool marked, json_t *own)
{
    AUTO(free) char *lines = xstrdup(text);
    const char *heading = "", *printed = "";
    char *rest = lines;

    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (*line == '[' && slice_ends_with(slice_of(line), SLICE("]"))) {
            heading = line;
            continue;
        }
        if (!*line || slice_ends_with(slice_of(line), SLICE(MARK)) != marked)
            continue;

        AUTO(free) char *name = name_of(heading, line);
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((uint8_t)*letter);
        bool is_list = strcmp(name, "[safe]directory") == 0 || strstr(name, "]path");
        if (!marked)
            json_object_set_new_nocheck(own, name, json_true());
        else if (!is_list && json_object_get(own, name))
            continue;
        if (strcmp(heading, printed) != 0)
            buffer_printf(out, "%s\n", heading);
        printed = heading;
        buffer_printf(out, "%s\n", line);
    }
}

static char *merge(const char *present, const void *carried)
{
    AUTO(buffer_release) struct buffer merged = {0}, own_lines = {0};
    AUTO(json_decref) json_t *own = json_object();

    if (!*(const char *)carried && !strstr(present, MARK))
        return NULL;
    append_lines(&own_lines, present, false, own);
    append_lines(&merged, carried, true, own);
    buffer_append(&merged, buffer_slice(&own_lines));
    return xstrdup(buffer_string(&merged));
}

json_t *gitconfig_carry(struct home *home, const struct shell *shell,
                        const struct home_rules *rules, const char *project)
{
    struct carrier carrier = {home, shell, rules, project, .shorthands = json_object()};
    AUTO(buffer_release) struct buffer carried = {0};
    char *files[GIT_USER_FILES];

    carry_named_file(&carrier, &carried, "core.excludesfile", "$XDG_CONFIG_HOME/git/ignore");
    carry_named_file(&carrier, &carried, "core.attributesfile", "$XDG_CONFIG_HOME/git/attributes");
    gitconfig_user_files(shell, files);
    for (size_t i = 0; i < GIT_USER_FILES; i++) {
        carry_file(&carrier, &carried, files[i], 0);
        free(files[i]);
    }
    home_edit(home, ".gitconfig", merge, buffer_string(&carried));
    return carrier.shorthands;
}
