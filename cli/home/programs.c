#include "cli/home/programs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

#include "cli/home/trail.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"

#define MAX_INTERPRETERS 4 /* As in execve(2). */

struct program_search {
    const struct home_programs *programs;
    const char *path;
};

char *program_find(const char *path, const char *name)
{
    AUTO(free) char *folders = xstrdup(strchr(name, '/') ? "" : path);
    char *rest = folders;

    for (const char *folder; (folder = strsep(&rest, ":"));) {
        AUTO(free) char *candidate = *folder ? xasprintf("%s/%s", folder, name) : xstrdup(name);
        struct stat status;

        if (stat(candidate, &status) == 0 && S_ISREG(status.st_mode) &&
            access(candidate, X_OK) == 0)
            return TAKE_PTR(candidate);
    }
    return NULL;
}

static bool follow(const struct home_programs *programs, const char *path, struct trail *trail)
{
    return trail_follow(trail, path) == 0 &&
           !trail_may_be_planted(trail, programs->view, programs->project);
}

static void share_links(const struct home_programs *programs, const struct trail *trail)
{
    for (size_t i = 0; i < trail->link_count; i++)
        if (!view_find(programs->view, trail->links[i].path))
            view_link(programs->view, trail->links[i].path, trail->links[i].target);
}

/* A home, or a folder in which all kinds of programs keep their things. */
static bool is_general(const struct home_programs *programs, const char *folder)
{
    static const char *const general[] = {"~/.local/share", "~/.config", "$XDG_DATA_HOME",
                                          "$XDG_CONFIG_HOME", "$XDG_STATE_HOME"};

    for (size_t i = 0; i < ARRAY_LEN(general); i++) {
        AUTO(free) char *spelled = shell_expand(programs->shell, general[i]);
        AUTO(free) char *real = spelled ? realpath(spelled, NULL) : NULL;

        if (real && path_within(real, folder))
            return true;
    }
    return view_holds_a_home(folder, programs->shell->account) ||
           path_within(programs->project, folder);
}

static bool holds_logins(const struct home_programs *programs, const char *folder)
{
    AUTO(closedir) DIR *entries = opendir(folder);

    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (patterns_match(&programs->rules->logins, entry->d_name, 0))
            return true;
    return false;
}

static void share(const struct home_programs *programs, const char *path)
{
    AUTO(trail_release) struct trail trail = {0};

    if (!follow(programs, path, &trail))
        return;
    if (!view_find(programs->view, trail.end)) {
        if (is_general(programs, trail.end) || holds_logins(programs, trail.end))
            return;
        view_share_system(programs->view, trail.end);
    }
    share_links(programs, &trail);
}

static void share_in(const struct home_programs *programs, const char *folder, const char *name)
{
    AUTO(free) char *path = xasprintf("%s/%s", folder, name);

    share(programs, path);
}

static bool has(const char *folder, const char *name)
{
    AUTO(free) char *path = xasprintf("%s/%s", folder, name);

    return access(path, F_OK) == 0;
}

static void share_install(const struct home_programs *programs, const char *program, bool is_script)
{
    const struct string_list *parts = &programs->rules->install_parts;
    const char *packages = strstr(program, "/node_modules/");
    AUTO(free) char *folder = path_parent(program), *prefix = path_parent(folder);
    bool in_bin = slice_ends_with(slice_of(folder), SLICE("/bin"));

    if (packages) { /* A package finds its dependencies in each node_modules above it. */
        AUTO(free) char *above = xstrndup(program, packages - program);

        share_in(programs, above, "node_modules");
    } else if (in_bin && is_general(programs, prefix)) { /* As `pip install --user` leaves it. */
        if (is_script)
            share_in(programs, prefix, "lib");
    } else if (in_bin && (has(prefix, "lib") || has(prefix, "libexec"))) {
        for (size_t i = 0; i < parts->count; i++)
            share_in(programs, prefix, parts->items[i]);
    } else if (fnmatch("*[0-9].[0-9]*", basename(folder), 0) == 0) { /* One version, unpacked. */
        share(programs, folder);
    }
}

/* The program that the "#!" line names, or the one that it has env(1) start. */
static char *interpreter_of(const char *script)
{
    AUTO(close) int fd = open(script, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char head[256] = "", *rest;

    if (read(fd, head, sizeof(head) - 1) < 2 || strncmp(head, "#!", 2) != 0)
        return NULL;
    head[strcspn(head, "\n")] = '\0';

    const char *word = strtok_r(head + 2, " \t", &rest);
    if (word && strcmp(basename(word), "env") == 0)
        while ((word = strtok_r(NULL, " \t", &rest)) && (*word == '-' || strchr(word, '=')))
            continue;
    return word ? xstrdup(word) : NULL;
}

static void share_program(const struct program_search *search, const char *name, unsigned depth)
{
    const struct home_programs *programs = search->programs;
    AUTO(free) char *found = program_find(search->path, name);
    AUTO(trail_release) struct trail trail = {0};

    if (!found || !follow(programs, found, &trail))
        return;
    if (path_may_be_planted(trail.end, programs->view, programs->project))
        return share_links(programs, &trail);

    AUTO(free) char *interpreter = interpreter_of(trail.end);
    if (!view_find(programs->view, trail.end))
        share_install(programs, trail.end, interpreter && strstr(interpreter, "python"));
    share(programs, found);
    if (interpreter && depth < MAX_INTERPRETERS)
        share_program(search, interpreter, depth + 1);
}

static void glob_in(const char *folder, const struct string_list *patterns, glob_t *found)
{
    AUTO(buffer_release) struct buffer literal = {0};

    for (const char *letter = folder; *letter; letter++)
        buffer_printf(&literal, "%s%c", strchr("*?[\\", *letter) ? "\\" : "", *letter);
    for (size_t i = 0; i < patterns->count; i++) {
        AUTO(free) char *pattern = xasprintf("%s/%s", buffer_string(&literal), patterns->items[i]);

        glob(pattern, i > 0 ? GLOB_APPEND : 0, NULL, found);
    }
}

static char *find_toolchain(const struct home_programs *programs, const struct toolchain *toolchain)
{
    for (size_t i = 0; i < toolchain->folders.count; i++) {
        AUTO(free) char *folder = shell_expand(programs->shell, toolchain->folders.items[i]);

        if (folder && access(folder, X_OK) == 0)
            return TAKE_PTR(folder);
    }
    return NULL;
}

static void share_toolchain(const struct home_programs *programs, const struct toolchain *toolchain)
{
    AUTO(free) char *folder = find_toolchain(programs, toolchain);
    glob_t shared = {0}, hidden = {0};

    if (!folder)
        return;
    glob_in(folder, &toolchain->hidden, &hidden);
    for (size_t i = 0; i < hidden.gl_pathc; i++)
        if (!view_find(programs->view, hidden.gl_pathv[i]))
            view_guard(programs->view, hidden.gl_pathv[i], GUARD_HIDDEN);
    glob_in(folder, &toolchain->shared, &shared);
    for (size_t i = 0; i < shared.gl_pathc; i++)
        share(programs, shared.gl_pathv[i]);

    if (toolchain->variable && shared.gl_pathc > 0)
        environment_set(programs->variables, toolchain->variable, folder);
    for (size_t i = 0; i < toolchain->passed.count; i++) {
        const char *name = toolchain->passed.items[i];

        if (shell_variable(programs->shell, name))
            environment_set(programs->variables, name, shell_variable(programs->shell, name));
    }
    globfree(&shared);
    globfree(&hidden);
}

/* The run's home counts as a whole, for what the run installs there. */
static bool shows_programs(const struct home_programs *programs, const char *spelled)
{
    const struct view *view = programs->view;
    AUTO(free) char *folder = realpath(spelled, NULL);

    if (path_within(folder ?: spelled, programs->shell->account->home))
        return true;
    for (size_t i = 0; folder && i < view->share_count + view->link_count; i++) {
        AUTO(free)
        char *parent = path_parent(i < view->share_count ? view->shares[i].path
                                                         : view->links[i - view->share_count].path);

        if (strcmp(parent, folder) == 0)
            return true;
    }
    return folder && view_find(view, folder);
}

static bool lists(const char *path, const char *folder)
{
    AUTO(free) char *whole = xasprintf("%s:", path);
    AUTO(free) char *entry = xasprintf(":%s:", folder);

    return strstr(whole, entry) != NULL;
}

static void set_path(const struct program_search *search)
{
    AUTO(free) char *candidates = xstrdup(search->path);
    AUTO(buffer_release) struct buffer path = {0};
    char *rest = candidates;

    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (*folder == '/' && shows_programs(search->programs, folder) &&
            !lists(buffer_string(&path), folder))
            buffer_printf(&path, ":%s", folder);
    buffer_consume(&path, buffer_len(&path) > 0);
    environment_set(search->programs->variables, "PATH", buffer_string(&path));
}

void programs_share(const struct home_programs *programs, const char *command)
{
    const struct home_rules *rules = programs->rules;
    const char *users = shell_variable(programs->shell, "PATH");
    AUTO(buffer_release) struct buffer path = {0};

    buffer_printf(&path, "%s%s" SYSTEM_PATH, users ?: "", users ? ":" : "");
    for (size_t i = 0; programs->shell->is_borrowed && i < rules->usual_path.count; i++) {
        AUTO(free) char *folder = shell_expand(programs->shell, rules->usual_path.items[i]);

        if (folder && access(folder, X_OK) == 0)
            buffer_printf(&path, ":%s", folder);
    }

    const struct program_search search = {programs, buffer_string(&path)};
    for (size_t i = 0; i < rules->toolchain_count; i++)
        share_toolchain(programs, &rules->toolchains[i]);
    for (size_t i = 0; i < rules->programs.count; i++)
        share_program(&search, rules->programs.items[i], 0);
    share_program(&search, command, 0);
    set_path(&search);
}
