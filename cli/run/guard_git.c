/* git runs hooks, and commands named in its configuration, the next time that someone uses the
 * repository outside the sandbox. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "cli/run/guards.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/slice.h"

#define MAX_NESTING 16

DEFINE_AUTO(DIR *, closedir)

struct git_guard {
    struct view *view;
    struct git_watch *watch;
    struct error *error;
};

static bool has_entry(const char *folder, const char *name)
{
    AUTO(free) char *path = xasprintf("%s/%s", folder, name);
    struct stat status;

    return lstat(path, &status) == 0;
}

static bool has_file(const char *folder, const char *name)
{
    AUTO(free) char *path = xasprintf("%s/%s", folder, name);
    struct stat status;

    return lstat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

/* An earlier run may have moved HEAD aside, but not the other two. */
static bool is_git_folder(const char *folder)
{
    return has_file(folder, "HEAD") || has_file(folder, "config") || has_file(folder, "commondir");
}

static bool is_writable(const struct view *view, const char *path)
{
    const struct share *share = view_find(view, path);

    return share && share->mode == SHARE_WRITE;
}

/* `--rw .git/config` lifts the guard. */
static void keep_read_only(struct view *view, const char *folder, const char *name)
{
    AUTO(free) char *path = xasprintf("%s/%s", folder, name);
    const struct share *share = view_find(view, path);

    if (!share || strcmp(share->path, path) != 0)
        view_guard(view, path, GUARD_READ_ONLY);
}

/* Only what exists can be mounted on, and git takes an empty one for none. */
static int make_if_missing(struct git_guard *guard, const char *folder, const char *name,
                           mode_t mode)
{
    AUTO(close) int fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat owner;

    if (has_entry(folder, name))
        return 0;
    if (fstat(fd, &owner) < 0 ||
        (S_ISDIR(mode) ? mkdirat(fd, name, mode) : mknodat(fd, name, mode, 0)) < 0 ||
        fchownat(fd, name, owner.st_uid, owner.st_gid, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == EROFS
                   ? 0
                   : error_set(guard->error, errno, "cannot make %s/%s to keep it read-only: %m",
                               folder, name);
    return 0;
}

static int guard_git_folder(struct git_guard *guard, const char *folder)
{
    /* Only a linked worktree has this file. It says where hooks and configuration are. */
    if (!has_entry(folder, "commondir")) {
        int status = make_if_missing(guard, folder, "hooks", S_IFDIR | 0755);

        if (status == 0)
            status = make_if_missing(guard, folder, "config", S_IFREG | 0644);
        if (status < 0)
            return status;
        *ARRAY_PUSH(guard->watch->paths, guard->watch->count) = xasprintf("%s/commondir", folder);
    }
    keep_read_only(guard->view, folder, "hooks");
    keep_read_only(guard->view, folder, "config");
    keep_read_only(guard->view, folder, "config.worktree");
    keep_read_only(guard->view, folder, "commondir");
    return 0;
}

/* Submodules and worktrees have git folders of their own below the main one. An earlier run may
 * have dressed up a folder on the way to one as a git folder, so the search goes on past those. */
static bool may_lead_to_git_folders(const char *name, bool in_git_folder, unsigned depth)
{
    static const char *const gits_own[] = {"objects", "refs", "logs", "hooks", "lfs"};

    if (depth == 0)
        return strcmp(name, "modules") == 0 || strcmp(name, "worktrees") == 0;
    for (size_t i = 0; in_git_folder && i < ARRAY_LEN(gits_own); i++)
        if (strcmp(name, gits_own[i]) == 0)
            return false;
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static int guard_git_folders(struct git_guard *guard, const char *folder, unsigned depth)
{
    AUTO(closedir) DIR *listing = depth < MAX_NESTING ? opendir(folder) : NULL;
    bool is_git = listing && is_git_folder(folder);
    int status = is_git ? guard_git_folder(guard, folder) : 0;

    for (const struct dirent *entry; status == 0 && listing && (entry = readdir(listing));) {
        bool leads_on = may_lead_to_git_folders(entry->d_name, is_git, depth);
        AUTO(free) char *below = xasprintf("%s/%s", folder, entry->d_name);
        struct stat kind;

        if (leads_on && lstat(below, &kind) == 0 && S_ISDIR(kind.st_mode))
            status = guard_git_folders(guard, below, depth + 1);
    }
    return status;
}

static int guard_dot_git(struct git_guard *guard, const char *top)
{
    AUTO(free) char *dot_git = xasprintf("%s/.git", top);
    AUTO(free) char *real = realpath(dot_git, NULL);
    struct stat kind;

    if (!real || stat(real, &kind) < 0)
        return 0;
    view_guard(guard->view, dot_git, S_ISDIR(kind.st_mode) ? GUARD_IN_PLACE : GUARD_READ_ONLY);
    if (!is_writable(guard->view, real))
        return 0;
    keep_read_only(guard->view, real, "hooks");
    keep_read_only(guard->view, real, "config");
    return guard_git_folders(guard, real, 0);
}

/* Both, since an earlier run can make either kind of repository look like the other. */
static int guard_repository(struct git_guard *guard, const char *top)
{
    bool may_be_bare = slice_ends_with(slice_of(top), SLICE(".git")) ||
                       (has_entry(top, "HEAD") && has_entry(top, "objects"));

    return guard_dot_git(guard, top) ?: may_be_bare ? guard_git_folders(guard, top, 0) : 0;
}

int guard_git(struct view *view, struct git_watch *watch, struct error *error)
{
    struct git_guard guard = {view, watch, error};
    int status = 0;

    for (size_t i = 0; status == 0 && i < view->share_count; i++)
        if (view->shares[i].mode == SHARE_WRITE && share_is_at_its_source(&view->shares[i]))
            status = guard_repository(&guard, view->shares[i].path);
    return status;
}

void git_watch_finish(struct git_watch *watch)
{
    for (size_t i = 0; i < watch->count; i++) {
        if (unlink(watch->paths[i]) == 0)
            log_warning("the command made %s, which would have led git to other hooks and "
                        "configuration. It has been removed",
                        watch->paths[i]);
        free(watch->paths[i]);
    }
    free(watch->paths);
    *watch = (struct git_watch){0};
}
