#include "cli/home/home.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/file.h"

#define SETTINGS_MAX ((size_t)16 << 20)

static int check_named(const struct view *view, const struct user_account *account,
                       const char *named, const char *real, struct error *error)
{
    if (view_holds_a_home(real, account))
        return error_set(error, EPERM,
                         "--home %s would give the sandbox a real home, with its logins and "
                         "start-up files. Name a folder of its own",
                         named);
    for (size_t i = 0; i < view->share_count; i++) {
        const char *shared = view->shares[i].source;

        if (shared && path_within(shared, real))
            return error_set(error, EPERM,
                             "--home %s holds %s, which the run gets in its own place. Name a "
                             "folder of its own",
                             named, shared);
    }
    return 0;
}

int home_open(struct home *home, struct view *view, const struct user_account *account,
              const char *wanted, const char *state, struct error *error)
{
    *home = (struct home){view, account->home, .folder = -1};
    if (wanted && strcmp(wanted, "none") == 0) {
        home->seeds = json_object();
        return 0;
    }

    AUTO(free) char *path = wanted ? xstrdup(wanted) : xasprintf("%s/home", state);
    int r = wanted ? view_refuse_planted(view, path, error) : 0;
    if (r < 0)
        return r;
    r = folder_make(path, 0700);
    if (r < 0 || !(home->source = realpath(path, NULL)))
        return error_set(error, r < 0 ? -r : errno, "cannot make the home %s: %m", path);
    r = wanted ? check_named(view, account, wanted, home->source, error) : 0;
    if (r < 0)
        return r;

    /* A run can close its own home, and must not lock the next one out by that. */
    if (!wanted && access(home->source, R_OK | W_OK | X_OK) < 0)
        chmod(home->source, 0700);
    home->folder = open(home->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (home->folder < 0 || access(home->source, W_OK | X_OK) < 0)
        return error_set(error, errno, "cannot use %s as the home: %m", path);
    view_keep_home(view, home->source);
    return 0;
}

int home_check_guards(const struct home *home, struct error *error)
{
    for (size_t i = 0; home->source && i < home->view->guard_count; i++) {
        const struct view_guard *guard = &home->view->guards[i];

        if (guard->kind != GUARD_IN_PLACE && path_within(guard->path, home->source))
            return error_set(error, EPERM,
                             "the home %s holds %s, which is kept from the run. Give --home a "
                             "folder of its own",
                             home->source, guard->path);
    }
    return 0;
}

static int read_plain(int folder, const char *name, struct buffer *text)
{
    AUTO(close) int fd = beneath_open(folder, name, O_RDONLY, 0);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    if (!S_ISREG(status.st_mode))
        return -ELOOP;
    return file_read_fd(fd, SETTINGS_MAX, text)
               ?: strlen(buffer_string(text)) == buffer_len(text) ? 0
                                                                  : -EILSEQ;
}

static int edit_kept(const struct home *home, const char *name, home_edit_fn *edit,
                     const void *context)
{
    AUTO(buffer_release) struct buffer present = {0};
    int r = read_plain(home->folder, name, &present);

    if (r < 0 && r != -ENOENT) { /* That matters only if there is something to write. */
        AUTO(free) char *wanted = edit("", context);

        return wanted && *wanted ? r : 0;
    }

    AUTO(free) char *text = edit(buffer_string(&present), context);
    if (!text || strcmp(text, buffer_string(&present)) == 0)
        return 0;

    AUTO(close) int folder = beneath_make_parent(home->folder, name, 0700);
    return beneath_write(folder, path_name(name), slice_of(text), 0600);
}

static void edit_seed(struct home *home, const char *name, home_edit_fn *edit, const void *context)
{
    AUTO(free) char *present = path_from_json(json_object_get(home->seeds, name));
    AUTO(free) char *text = edit(present ?: "", context);

    if (text && *text)
        json_object_set_new(home->seeds, name, path_to_json(text));
}

void home_edit(struct home *home, const char *name, home_edit_fn *edit, const void *context)
{
    AUTO(free) char *inside = xasprintf("%s/%s", home->path, name);

    if (view_find(home->view, inside) || view_is_behind_link(home->view, inside))
        return;
    if (!home->source)
        return edit_seed(home, name, edit, context);

    int r = edit_kept(home, name, edit, context);
    if (r < 0)
        log_warning("%s/%s was not brought up to date: %s. Move it away to get a new one",
                    home->source, name,
                    r == -ELOOP || r == -ENOTDIR ? "it is no plain file, or lies behind a link"
                                                 : strerror(-r));
}

static char *whole_text(const char *present, const void *text)
{
    (void)present;
    return xstrdup(text);
}

void home_write(struct home *home, const char *name, const char *text)
{
    home_edit(home, name, whole_text, text);
}

void home_release(struct home *home)
{
    free(home->source);
    auto_close(&home->folder);
    json_decref(home->seeds);
    *home = HOME_CLOSED;
}
