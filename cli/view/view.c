#include "cli/view/view.h"

#include <glob.h>
#include <pwd.h>
#include <sys/stat.h>

#include "common/base/buffer.h"
#include "common/base/memory.h"

static const char *const system_folders[] = {
    "/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
};

/* The host's own would show its processes, cgroups and devices. */
static const char *const kernel_folders[] = {"/proc", "/sys", "/dev"};

/* Absolute and tidy, with links left as they are. NULL if it has "..", which a link would bend. */
static char *path_as_spelled(const char *path)
{
    AUTO(free) char *current = path[0] == '/' ? NULL : getcwd(NULL, 0);
    AUTO(free) char *whole = xasprintf("%s/%s/", current ? current : "", path);

    return strstr(whole, "/../") ? NULL : path_tidy(whole);
}

void view_link(struct view *view, const char *path, const char *target)
{
    if (path && strcmp(path, target) != 0)
        *ARRAY_PUSH(view->links, view->link_count) =
            (struct view_link){xstrdup(path), xstrdup(target)};
}

static void share_release(struct share *share)
{
    free(share->path);
    free(share->source);
}

struct share *view_add(struct view *view, const char *path, enum share_mode mode,
                       enum share_reason reason)
{
    struct share *slot = view->shares;

    while (slot < view->shares + view->share_count && strcmp(slot->path, path) != 0)
        slot++;
    if (slot < view->shares + view->share_count)
        share_release(slot);
    else
        slot = ARRAY_PUSH(view->shares, view->share_count);
    for (; slot > view->shares && strlen(slot[-1].path) > strlen(path); slot--)
        *slot = slot[-1];
    *slot = (struct share){
        .path = xstrdup(path),
        .source = mode == SHARE_READ || mode == SHARE_WRITE ? xstrdup(path) : NULL,
        .mode = mode,
        .reason = reason,
    };
    return slot;
}

void view_share_system(struct view *view, const char *path)
{
    AUTO(free) char *real = realpath(path, NULL);

    if (!real)
        return;
    view_add(view, real, SHARE_READ, SHARE_FOR_SYSTEM);
    view_link(view, path, real);
    view_guard(view, real, GUARD_IN_PLACE);
}

void view_keep_home(struct view *view, const char *source)
{
    for (size_t i = 0; i < view->share_count; i++) {
        struct share *share = &view->shares[i];

        if (share->mode == SHARE_MEMORY) {
            share->mode = SHARE_WRITE;
            share->source = xstrdup(source);
        }
    }
}

static bool is_never_shared(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(kernel_folders); i++)
        if (path_within(path, kernel_folders[i]))
            return !path_within(path, "/dev/shm");
    return strcmp(path, "/run") == 0;
}

/* The root is shared entry by entry, around the folders that stay the sandbox's own. */
static void share_root(struct view *view, enum share_mode mode)
{
    glob_t found = {0};

    glob("/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO(free) char *real = realpath(found.gl_pathv[i], NULL);

        if (!real || is_never_shared(real) || path_within("/tmp", real))
            continue;
        view_add(view, real, mode, SHARE_BY_NAME);
        view_link(view, found.gl_pathv[i], real);
    }
    globfree(&found);
}

static bool lies_in(const char *path, const char *folder)
{
    AUTO(free) char *real = realpath(path, NULL);

    return real && path_within(real, folder);
}

/* Step by step, since the folder itself may be reached through a link or through "..". */
static bool follows_link_in(const char *path, const char *folder)
{
    bool inside = lies_in(path[0] == '/' ? "/" : ".", folder);

    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');

        AUTO(free) char *step = xstrndup(path, end - path);
        struct stat status;

        if (inside && lstat(step, &status) == 0 && S_ISLNK(status.st_mode))
            return true;
        inside = lies_in(step, folder);
    }
    return false;
}

int view_refuse_planted(const struct view *view, const char *path, struct error *error)
{
    AUTO(free) char *real = realpath(path, NULL);

    if (!follows_link_in(path, view->workdir))
        return 0;
    return error_set(error, EINVAL,
                     "%s follows a link in the working folder. To share %s, name it directly", path,
                     real ?: "where it leads");
}

static int share_existing(struct view *view, const char *path, enum share_mode mode,
                          enum share_reason reason, struct error *error)
{
    AUTO(free) char *spelled = path_as_spelled(path);
    AUTO(free) char *real = realpath(path, NULL);
    struct stat status;

    if (!real || stat(real, &status) < 0)
        return error_set(error, errno, "cannot share %s with the sandbox: %m", path);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return error_set(error, EINVAL, "cannot share %s: only folders and plain files can be%s",
                         path, S_ISCHR(status.st_mode) ? ". For a device, use --device" : "");
    if (is_never_shared(real))
        return error_set(error, EINVAL,
                         "cannot share %s: the sandbox has a /proc, /sys, /dev and /run of its own",
                         real);
    if (view_refuse_planted(view, path, error) < 0)
        return -EINVAL;

    if (strcmp(real, "/") == 0)
        share_root(view, mode);
    else
        view_add(view, real, mode, reason);
    view_link(view, spelled, real);
    view_guard(view, real, GUARD_IN_PLACE);
    return 0;
}

static bool is_yet_to_be_made(const struct view *view, const char *spelled)
{
    return spelled && view_is_writable(view, spelled) && path_within(spelled, view->workdir) &&
           !follows_link_in(spelled, view->workdir) && access(spelled, F_OK) < 0 && errno == ENOENT;
}

int view_share(struct view *view, const char *path, enum share_mode mode, struct error *error)
{
    AUTO(free) char *spelled = path_as_spelled(path);

    if (mode != SHARE_WRITE || !is_yet_to_be_made(view, spelled))
        return share_existing(view, path, mode, SHARE_BY_NAME, error);
    view_add(view, spelled, mode, SHARE_BY_NAME)->form = SHARE_LOOSE;
    return 0;
}

void view_add_device(struct view *view, const char *path, const char *real)
{
    AUTO(free) char *spelled = path_as_spelled(path);

    *ARRAY_PUSH(view->devices, view->device_count) = xstrdup(real);
    view_link(view, spelled, real);
}

int view_hide(struct view *view, const char *path, struct error *error)
{
    AUTO(free) char *real = realpath(path, NULL);
    struct stat status;

    if (!real || stat(real, &status) < 0)
        return error_set(error, errno, "cannot hide %s: %m", path);
    if (path_within(view->workdir, real))
        return error_set(error, EINVAL,
                         "cannot hide %s, which holds the working folder. Name what lies in it",
                         path);

    AUTO(free) char *parent = path_parent(real);
    const struct share *around = view_find(view, real);

    /* The toolchains and the rest of the work tree were shared unasked. */
    for (struct share *share = view->shares; share < view->shares + view->share_count; share++)
        if (share_is_at_its_source(share) && share->reason != SHARE_BY_NAME &&
            path_within(share->path, real) && strcmp(share->path, real) != 0)
            view_guard(view, share->path, GUARD_HIDDEN);
    view_guard(view, path, S_ISDIR(status.st_mode) ? GUARD_IN_PLACE : GUARD_HIDDEN);
    view_guard(view, parent, GUARD_IN_PLACE);
    if (around && S_ISDIR(status.st_mode))
        view_add(view, real, SHARE_FRAME, SHARE_FOR_TOWER);
    return 0;
}

bool view_holds_a_home(const char *folder, const struct user_account *account)
{
    AUTO(free) char *sibling = xasprintf("/home/%s", strrchr(folder, '/') + 1);
    const struct passwd *entry = getpwuid(account->uid);

    return lies_in("/root", folder) || lies_in("/home", folder) || lies_in(sibling, folder) ||
           lies_in(account->home, folder) || (entry && lies_in(entry->pw_dir, folder));
}

int view_start(struct view *view, const char *named, const struct user_account *account,
               struct error *error)
{
    struct stat status;

    for (size_t i = 0; i < ARRAY_LEN(system_folders); i++)
        view_share_system(view, system_folders[i]);

    AUTO(free) char *spelled_home = path_as_spelled(account->spelled_home ?: account->home);
    view_add(view, account->home, SHARE_MEMORY, SHARE_FOR_TOWER);
    view_link(view, spelled_home, account->home);

    view->workdir = realpath(named ? named : ".", NULL);
    if (!view->workdir || stat(view->workdir, &status) < 0)
        return error_set(error, errno, "cannot work in %s: %m", named ? named : "this folder");
    if (!S_ISDIR(status.st_mode))
        return error_set(error, ENOTDIR, "cannot work in %s: %m", view->workdir);
    if (!named && view_holds_a_home(view->workdir, account))
        return error_set(error, EPERM,
                         "the working folder is %s, which would give the sandbox a home folder "
                         "with its keys and start-up files. Change to a project's folder, or ask "
                         "for this one with --workdir %s",
                         view->workdir, view->workdir);

    bool enterable = account_may_path(account, view->workdir, X_OK);
    return share_existing(view, view->workdir, enterable ? SHARE_WRITE : SHARE_EMPTY,
                          SHARE_FOR_PROJECT, error);
}

static const char *temporary_folder_of(const char *path)
{
    static const char *const temporary[] = {"/tmp", "/var/tmp", "/run", "/dev/shm"};

    for (size_t i = 0; i < ARRAY_LEN(temporary); i++)
        if (path_within(path, temporary[i]))
            return temporary[i];
    return NULL;
}

bool view_is_temporary(const char *path)
{
    return temporary_folder_of(path) != NULL;
}

void view_close_parent(struct view *view, const char *project)
{
    AUTO(free) char *parent = path_parent(project);
    const char *temporary = temporary_folder_of(parent);

    for (size_t i = 0; i < view->share_count; i++)
        if (path_within(parent, view->shares[i].path))
            return;
    if (temporary && strcmp(parent, temporary) != 0)
        view_add(view, parent, SHARE_FRAME, SHARE_FOR_TOWER);
}

bool view_is_behind_link(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->link_count; i++)
        if (path_within(path, view->links[i].path))
            return true;
    return false;
}

static void push_guard(struct view *view, char *path, enum guard_kind kind)
{
    *ARRAY_PUSH(view->guards, view->guard_count) = (struct view_guard){path, kind};
}

void view_guard(struct view *view, const char *path, enum guard_kind kind)
{
    AUTO(free) char *spelled = path_as_spelled(path);
    char *real = realpath(path, NULL);

    if (spelled && (!real || strcmp(spelled, real) != 0))
        push_guard(view, TAKE_PTR(spelled), GUARD_IN_PLACE);
    if (real)
        push_guard(view, real, kind);
}

bool share_is_at_its_source(const struct share *share)
{
    return share->source && strcmp(share->source, share->path) == 0;
}

const struct share *view_find(const struct view *view, const char *path)
{
    for (size_t i = view->share_count; i-- > 0;) {
        const struct share *share = &view->shares[i];

        if (path_within(path, share->path))
            return share->mode == SHARE_EMPTY || share_is_at_its_source(share) ? share : NULL;
    }
    return NULL;
}

bool view_is_writable(const struct view *view, const char *path)
{
    const struct share *share = view_find(view, path);

    return share && share->mode == SHARE_WRITE;
}

void view_release(struct view *view)
{
    for (size_t i = 0; i < view->share_count; i++)
        share_release(&view->shares[i]);
    for (size_t i = 0; i < view->link_count; i++) {
        free(view->links[i].path);
        free(view->links[i].target);
    }
    for (size_t i = 0; i < view->guard_count; i++)
        free(view->guards[i].path);
    for (size_t i = 0; i < view->device_count; i++)
        free(view->devices[i]);
    free(view->devices);
    free(view->shares);
    free(view->links);
    free(view->guards);
    free(view->workdir);
    *view = (struct view){0};
}
