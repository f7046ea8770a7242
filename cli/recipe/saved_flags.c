#include "cli/recipe/saved_flags.h"

#include <fcntl.h>

#include "common/base/memory.h"
#include "common/config/config.h"
#include "common/files/path.h"

/* These choose whose flags are read, and which. */
static const char *const never_saved[] = {"user", "workdir"};

struct saved_setting {
    const struct flag *flag;
    bool present, on;
    struct string_list values;
    const struct scope *scope;
};

struct scope {
    const struct shell *shell;
    const char *folder; /* NULL for all runs. */
    const char *real;   /* NULL if the folder does not exist. */
    struct saved_setting *settings;
    size_t count;
};

struct file {
    const struct shell *shell;
    const struct command *command;
    struct scope *scopes;
    size_t count;
};

static bool is_path(const struct flag *flag, const char *value)
{
    if (strstr(flag->value, "|none") && strcmp(value, "none") == 0)
        return false;
    if (strstr(flag->value, "NAME|FILE"))
        return strpbrk(value, "./") != NULL;
    return strstr(flag->value, "PATH") || strstr(flag->value, "DIR");
}

static int expand_path(struct reader *reader, yaml_node_t *node, const struct scope *scope,
                       const char **path)
{
    AUTO(free) char *whole = shell_expand(scope->shell, *path);

    if (!whole && (!scope->folder || strchr("~$", **path)))
        return reader_fail(reader, node,
                           "\"%.200s\" is not a whole path. Start it with \"/\" or \"~/\".", *path);
    *path = whole ? reader_printf(reader, "%s", whole)
                  : reader_printf(reader, "%s/%s", scope->real ?: scope->folder, *path);
    return 0;
}

static int read_setting(struct reader *reader, yaml_node_t *node, void *target)
{
    struct saved_setting *setting = target;
    struct string_list *values = &setting->values;
    const struct flag *flag = setting->flag;

    setting->present = true;
    for (size_t i = 0; i < ARRAY_LEN(never_saved); i++)
        if (strcmp(flag->name, never_saved[i]) == 0)
            return reader_fail(reader, node, "--%s cannot be saved. Give it with each run.",
                               flag->name);
    if (!flag->value)
        return read_bool(reader, node, &setting->on);

    int r = read_strings(reader, node, values);
    if (r == 0 && values->count > 1 && !flag->repeats)
        return reader_fail(reader, node, "%s takes one value, not a list.", flag->name);
    for (size_t i = 0; r == 0 && i < values->count; i++)
        if (is_path(flag, values->items[i]))
            r = expand_path(reader, node, setting->scope, &values->items[i]);
    return r;
}

static int read_scope(struct reader *reader, yaml_node_t *node, struct file *file,
                      const char *folder)
{
    const struct flag *flags = file->command->flags;
    AUTO(free) char *real = folder ? realpath(folder, NULL) : NULL;
    struct scope *scope = ARRAY_PUSH(file->scopes, file->count);

    *scope = (struct scope){file->shell, folder, real ? reader_printf(reader, "%s", real) : NULL};
    while (flags[scope->count].name)
        scope->count++;

    struct key *keys = reader_alloc(reader, (scope->count + 1) * sizeof(*keys));
    scope->settings = reader_alloc(reader, scope->count * sizeof(*scope->settings));
    for (size_t i = 0; i < scope->count; i++) {
        scope->settings[i] = (struct saved_setting){&flags[i], .scope = scope};
        keys[i] = (struct key){flags[i].name, read_setting, i * sizeof(*scope->settings)};
    }
    return read_mapping(reader, node, keys, scope->settings);
}

static int read_general(struct reader *reader, yaml_node_t *node, void *file)
{
    return read_scope(reader, node, file, NULL);
}

static int read_project(struct reader *reader, yaml_node_t *key, yaml_node_t *value, void *target)
{
    struct file *file = target;
    const char *folder;
    int r = read_string(reader, key, &folder)
                ?: expand_path(reader, key, &(struct scope){file->shell}, &folder);

    return r < 0 ? r : read_scope(reader, value, file, folder);
}

static int read_projects(struct reader *reader, yaml_node_t *node, void *file)
{
    return read_pairs(reader, node, read_project, file);
}

static int read_file(struct reader *reader, yaml_node_t *node, void *file)
{
    static const struct key keys[] = {
        {"version", read_first_version, .required = true},
        WHOLE_KEY("flags", read_general),
        WHOLE_KEY("projects", read_projects),
        {0},
    };

    return read_versioned(reader, node, keys, file);
}

static int innermost_first(const void *left, const void *right)
{
    const struct scope *a = left, *b = right;

    return (int)slice_of(b->real).len - (int)slice_of(a->real).len;
}

static void add_scope(struct invocation *call, const struct scope *scope, json_t *decided)
{
    for (const struct saved_setting *each = scope->settings; each < scope->settings + scope->count;
         each++) {
        const char *name = each->flag->name;

        if (!each->present ||
            (!each->flag->repeats && (flag_given(call, name) || json_object_get(decided, name))))
            continue;
        json_object_set_new(decided, name, json_true());
        if (each->on)
            flag_add_saved(call, name, NULL);
        for (size_t i = each->values.count; i-- > 0;)
            flag_add_saved(call, name, each->values.items[i]);
    }
}

static int load(struct saved_flags *saved, struct file *file, const char *path, struct error *error)
{
    const struct user_account *account = file->shell->account;
    struct reader reader = {.config = saved->memory, .error = error};
    struct slice text;
    int r = reader_load(&reader, path, &text);

    if (r == -ENOENT || r == -ENOTDIR ||
        (r == -EACCES && faccessat(AT_FDCWD, account->home, X_OK, AT_EACCESS) < 0))
        return 0;
    if (r < 0)
        return error_set(error, -r, "cannot read your saved flags in %s: %m", path);
    saved->path = xstrdup(path);
    return reader_include(&reader, path, text, read_file, file);
}

int saved_flags_add(struct saved_flags *saved, const struct shell *shell, struct invocation *call)
{
    AUTO(free) char *folder = shell_config_folder(shell);
    AUTO(free) char *path = folder ? xasprintf("%s/" SAVED_FLAGS_FILE, folder) : NULL;
    AUTO(free) char *workdir = realpath(flag_value(call, "workdir") ?: ".", NULL);
    AUTO(json_decref) json_t *decided = json_object();
    struct file file = {shell, call->command};

    *saved = (struct saved_flags){NEW(struct config)};
    account_lend_rights(shell->account);
    int r = path && workdir ? load(saved, &file, path, &call->error) : 0;
    account_lend_rights(NULL);

    if (file.count > 0)
        qsort(file.scopes, file.count, sizeof(*file.scopes), innermost_first);
    for (size_t i = 0; r == 0 && i < file.count; i++) {
        const struct scope *scope = &file.scopes[i];

        if (!scope->folder || (scope->real && path_within(workdir, scope->real)))
            add_scope(call, scope, decided);
    }
    free(file.scopes);
    return r;
}

void saved_flags_release(struct saved_flags *saved)
{
    config_free(TAKE_PTR(saved->memory));
    free(TAKE_PTR(saved->path));
}
