#include "guard/git/pointers.h"

#include <fnmatch.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/files/path.h"
#include "guard/base/lists.h"
#include "guard/base/plan.h"
#include "guard/git/layout.h"
#include "guard/git/settings.h"

#define MAX_INCLUDE_DEPTH 10 /* git's own. */
#define WORD_ENDS " \t\r\n\"'`;&|()<>=!"

struct pointer_search {
    const char *git_folder, *top;
    pointer_visitor *visit;
    void *context;
    bool has_hooks;
    int status;
};

struct parsed {
    struct stat version;
    struct settings settings;
};

/* The user's own files are read once, for all repositories. Gives a copy, since the file may be
 * read anew while the caller follows its includes. */
static struct settings settings_of(const char *path, struct pointer_search *search)
{
    static struct hashmap known;
    AUTO(buffer_release) struct buffer text = {0};
    struct parsed *parsed = hashmap_get(&known, slice_of(path));
    struct settings copy = {0};
    struct stat now = {0};

    if (!parsed)
        hashmap_put(&known, slice_of(path), parsed = NEW(struct parsed));
    stat(path, &now);
    if (!same_version(&now, &parsed->version)) {
        settings_release(&parsed->settings);
        parsed->version = now;
        if (S_ISREG(now.st_mode) && file_read(path, TEXT_LIMIT, &text) == 0 &&
            settings_parse(&parsed->settings, buffer_slice(&text)) == -ENOENT)
            search->status = -ENOENT;
    }
    EACH_SETTING(setting, &parsed->settings)
    settings_add(&copy, setting->key, setting->value);
    return copy;
}

static char *absolute(const char *path, const char *base)
{
    if (plan.user_home && path_within(path, "~"))
        return xasprintf("%s%s", plan.user_home, path + 1);
    return path[0] == '/' ? xstrdup(path) : path_join(base, path);
}

static void point(struct pointer_search *search, const char *path, const char *base,
                  enum pointer_kind kind)
{
    AUTO(free) char *whole = absolute(path, base);

    search->visit(whole, kind, search->context);
}

static bool is_plain_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Installed tools are left out: they run the project's code by design. */
static bool is_script(const char *path)
{
    AUTO(close) int fd = is_plain_file(path) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    char start[2];

    return !strstr(path, "/node_modules/") && !strstr(path, "venv/") &&
           read(fd, start, sizeof(start)) == sizeof(start) && memcmp(start, "#!", 2) == 0;
}

/* "$top/tools/check" and "$(git rev-parse --show-toplevel)/tools/check" are found by their ends. */
static bool mention(struct pointer_search *search, const char *word, bool (*counts)(const char *))
{
    AUTO(free) char *as_written = absolute(word, search->top);
    AUTO(free) char *from_top = xasprintf("%s%s", search->top, strchrnul(word, '/'));
    const char *found = counts(as_written)                          ? as_written
                        : strchr("$/", word[0]) && counts(from_top) ? from_top
                                                                    : NULL;

    if (found)
        search->visit(found, POINTER_MENTION, search->context);
    return found != NULL;
}

static void search_command(struct pointer_search *search, const struct git_setting *setting)
{
    AUTO(free) char *words = xstrdup(setting->value);
    bool is_alias = slice_starts_with(slice_of(setting->key), SLICE("alias."));
    bool is_program = !is_alias && !strstr(words, "://") && !strchr(words, '@') &&
                      !slice_ends_with(slice_of(setting->key), SLICE("file"));
    char *rest;

    if (is_alias && words[0] != '!')
        return;
    for (char *word = strtok_r(words, WORD_ENDS, &rest); word;
         word = strtok_r(0, WORD_ENDS, &rest)) {
        bool first = word == words, is_path = strchr(word, '/') != NULL;

        /* A first word with no slash is looked up in PATH. */
        if ((is_path || !first) && !mention(search, word, is_plain_file) && is_program && is_path &&
            (first || word[0] == '.') && !strpbrk(word, "$*%:"))
            point(search, word, search->top, POINTER_COMMAND);
    }
}

static void search_hook(struct pointer_search *search, const char *path)
{
    AUTO(buffer_release) struct buffer text = {0};
    char *rest;

    search->visit(path, POINTER_MENTION, search->context);
    if (!is_plain_file(path))
        return;
    search->has_hooks = true;
    file_read(path, TEXT_LIMIT, &text);

    AUTO(free) char *words = xstrdup(buffer_string(&text));
    for (char *word = strtok_r(words, WORD_ENDS, &rest); word; word = strtok_r(0, WORD_ENDS, &rest))
        if (strchr(word, '/') || strchr(word, '.'))
            mention(search, word, is_script);
}

static void search_hooks(struct pointer_search *search, const char *folder, const char *base)
{
    AUTO(free) char *path = absolute(folder, base);
    AUTO(closedir) DIR *listing = opendir(path);

    search->visit(path, POINTER_HOOKS, search->context);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO(free) char *hook = path_join(path, entry->d_name);

        if (!slice_ends_with(slice_of(hook), SLICE(".sample")))
            search_hook(search, hook);
    }
}

static bool key_is(const struct git_setting *setting, const char *pattern)
{
    return fnmatch(pattern, setting->key, FNM_EXTMATCH) == 0;
}

static void search_config(struct pointer_search *search, const char *path, unsigned depth)
{
    AUTO(free) char *folder = path_parent(path);
    const char *store;

    if (depth > MAX_INCLUDE_DEPTH)
        return;

    AUTO(settings_release) struct settings settings = settings_of(path, search);
    EACH_SETTING(setting, &settings)
    {
        const char *value = setting->value;

        if (!value || !*value || setting_is_harmless(setting))
            continue;
        if (key_is(setting, "@(include|includeif.*).path")) {
            AUTO(free) char *included = absolute(value, folder);

            search->visit(included, POINTER_CONFIG, search->context);
            search_config(search, included, depth + 1);
        } else if (key_is(setting, "core.hookspath")) {
            search->has_hooks = true;
            search_hooks(search, value, search->top);
        } else if (key_is(setting, "init.templatedir")) {
            point(search, value, search->top, POINTER_MAYBE);
        } else if (key_is(setting, "core.worktree") && search->git_folder) {
            point(search, value, search->git_folder, POINTER_PLACE);
        } else if (key_is(setting, "http*.@(cookiefile|sslkey|proxysslkey)")) {
            point(search, value, search->top, POINTER_SECRET);
        } else if (key_is(setting, "credential*.helper") && (store = strstr(value, "--file"))) {
            store += strlen("--file");
            point(search, store + strspn(store, "= "), search->top, POINTER_SECRET);
        } else if (!key_is(setting, "@(blame|mailmap|branch|gui|*.@(*regex|xfuncname)).*")) {
            search_command(search, setting);
        }
    }
}

char *git_common_folder(const char *git_folder)
{
    AUTO(free) char *link = path_join(git_folder, "commondir");
    AUTO(free) char *common = git_link_target(link, "");

    return (common ? realpath(common, NULL) : NULL) ?: xstrdup(git_folder);
}

size_t git_hash_size(const char *git_folder)
{
    AUTO(free) char *common = git_common_folder(git_folder), *path = path_join(common, "config");
    AUTO(settings_release)
    struct settings settings = settings_of(path, &(struct pointer_search){0});

    return settings_hash_size(&settings);
}

static void search_repository(struct pointer_search *search)
{
    AUTO(free) char *common = git_common_folder(search->git_folder);
    AUTO(free) char *shared = path_join(common, "config");
    AUTO(free) char *own = path_join(search->git_folder, "config.worktree");

    search->visit(shared, POINTER_CONFIG, search->context);
    search_config(search, shared, 0);
    if (is_plain_file(own))
        search->visit(own, POINTER_CONFIG, search->context);
    search_config(search, own, 0);
    search_hooks(search, "hooks", common);
}

int pointers_visit(const char *git_folder, const char *top, pointer_visitor *visit, void *context)
{
    struct pointer_search search = {git_folder, top, visit, context};

    for (size_t i = 0; i < plan.git_config_count; i++) {
        if (is_plain_file(plan.git_configs[i]))
            visit(plan.git_configs[i], POINTER_CONFIG, context);
        search_config(&search, plan.git_configs[i], 0);
    }
    if (git_folder)
        search_repository(&search);
    for (const struct row *row = autorun_rows; search.has_hooks && row->pattern; row++)
        if (row->kind == ROW_HOOKS)
            point(&search, row->pattern, top, POINTER_MAYBE);
    return search.status;
}
