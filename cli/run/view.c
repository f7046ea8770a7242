#include "cli/run/view.h"

#include <glob.h>
#include <pwd.h>
#include <sys/stat.h>

#include "common/buffer.h"
#include "common/memory.h"

static const char *const system_folders[] = {
    "/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
};

/* The host's own would show its processes, cgroups and devices. */
static const char *const kernel_folders[] = {"/proc", "/sys", "/dev"};

/* Absolute and tidy, with links left as they are. NULL if it has "..", which a link would bend. */
static char *path_as_spelled(const char *path)
{
    AUTO(free) char *current = path[0] == '/' ? NULL : getcwd(NULL, 0);
    AUTO(free) char *whole = xasprintf("%s/%s", current ? current : "", path);
    AUTO(buffer_release) struct buffer tidy = {0};
    char *rest = whole;

    for (const char *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, "..") == 0)
            return NULL;
        if (*name && strcmp(name, ".") != 0)
            buffer_printf(&tidy, "/%s", name);
    }
    return xstrdup(buffer_len(&tidy) ? buffer_string(&tidy) : "/");
}

void view_link(struct view *view, const char *path, const char *target)
{
    if (path && strcmp(path, target) != 0)
        *ARRAY_PUSH(view->links, view->link_count) =
            (struct view_link){xstrdup(path), xstrdup(target)};
}

/* Of two shares with one path, the later lies on top. `alias` is the link by which it was named. */
static void insert_share(struct view *view, const char *path, const char *alias,
                         enum share_mode mode, bool system)
{
    struct share *slot = ARRAY_PUSH(view->shares, view->share_count);

    for (; slot > view->shares && strlen(slot[-1].path) > strlen(path); slot--)
        *slot = slot[-1];
    *slot = (struct share){
        .path = xstrdup(path),
        .source = mode == SHARE_READ || mode == SHARE_WRITE ? xstrdup(path) : NULL,
        .mode = mode,
        .system = system,
    };
    view_link(view, alias, path);
}

void view_share_system(struct view *view, const char *path)
{
    AUTO(free) char *real = realpath(path, NULL);

    if (!real)
        return;
    insert_share(view, real, path, SHARE_READ, true);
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

        if (real && !is_never_shared(real) && !path_within("/tmp", real))
            insert_share(view, real, found.gl_pathv[i], mode, false);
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

int view_share(struct view *view, const char *path, enum share_mode mode, struct error *error)
{
    AUTO(free) char *spelled = path_as_spelled(path);
    AUTO(free) char *real = realpath(path, NULL);
    struct stat status;

    if (!real || stat(real, &status) < 0)
        return error_set(error, errno, "cannot share %s with the sandbox: %m", path);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return error_set(error, EINVAL, "cannot share %s: only folders and plain files can be",
                         path);
    if (is_never_shared(real))
        return error_set(error, EINVAL,
                         "cannot share %s: the sandbox has a /proc, /sys, /dev and /run of its own",
                         real);
    if (view_refuse_planted(view, path, error) < 0)
        return -EINVAL;

    if (strcmp(real, "/") == 0)
        share_root(view, mode);
    else
        insert_share(view, real, spelled, mode, false);
    view_guard(view, real, GUARD_IN_PLACE);
    return 0;
}

bool view_holds_a_home(const char *folder, const struct account *account)
{
    AUTO(free) char *sibling = xasprintf("/home/%s", strrchr(folder, '/') + 1);
    const struct passwd *entry = getpwuid(account->uid);

    return lies_in("/root", folder) || lies_in("/home", folder) || lies_in(sibling, folder) ||
           lies_in(account->home, folder) || (entry && lies_in(entry->pw_dir, folder));
}

int view_start(struct view *view, const char *named, const struct account *account,
               struct error *error)
{
    struct stat status;

    for (size_t i = 0; i < ARRAY_LEN(system_folders); i++)
        view_share_system(view, system_folders[i]);

    AUTO(free) char *spelled_home = path_as_spelled(account->spelled_home ?: account->home);
    insert_share(view, account->home, spelled_home, SHARE_MEMORY, false);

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
    return view_share(view, view->workdir, enterable ? SHARE_WRITE : SHARE_EMPTY, error);
}

void view_close_parent(struct view *view, const char *project)
{
    static const char *const temporary[] = {"/tmp", "/var/tmp", "/run", "/dev/shm"};
    AUTO(free) char *parent = xstrndup(project, strrchr(project, '/') - project);

    for (size_t i = 0; i < view->share_count; i++)
        if (path_within(parent, view->shares[i].path))
            return;
    for (size_t i = 0; i < ARRAY_LEN(temporary); i++)
        if (path_within(parent, temporary[i]) && strcmp(parent, temporary[i]) != 0)
            insert_share(view, parent, NULL, SHARE_FRAME, false);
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
    *ARRAY_PUSH(view->guards, view->guard_count) = (struct guard){path, kind};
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

/* Only in the working folder is a link refused that the sandbox puts in the file's place. */
static bool is_writable_anyway(const struct view *view, size_t index)
{
    const struct share *share = &view->shares[index];
    const struct view outer = {.shares = view->shares, .share_count = index};
    const struct share *parent = view_find(&outer, share->path);
    struct stat status;

    return share->mode == SHARE_WRITE && parent && parent->mode == SHARE_WRITE &&
           path_within(share->path, view->workdir) && stat(share->path, &status) == 0 &&
           S_ISREG(status.st_mode);
}

void view_loosen_files(struct view *view)
{
    for (size_t i = view->share_count; i-- > 0;) {
        struct share *share = &view->shares[i];

        if (!is_writable_anyway(view, i))
            continue;
        for (size_t j = 0; j < view->guard_count; j++) {
            struct guard *guard = &view->guards[j];

            if (guard->kind == GUARD_IN_PLACE && strcmp(guard->path, share->path) == 0)
                *strrchr(guard->path, '/') = '\0';
        }
        free(share->path);
        free(share->source);
        memmove(share, share + 1, (--view->share_count - i) * sizeof(*share));
    }
}

void view_release(struct view *view)
{
    for (size_t i = 0; i < view->share_count; i++) {
        free(view->shares[i].path);
        free(view->shares[i].source);
    }
    for (size_t i = 0; i < view->link_count; i++) {
        free(view->links[i].path);
        free(view->links[i].target);
    }
    for (size_t i = 0; i < view->guard_count; i++)
        free(view->guards[i].path);
    free(view->shares);
    free(view->links);
    free(view->guards);
    free(view->workdir);
    *view = (struct view){0};
}
