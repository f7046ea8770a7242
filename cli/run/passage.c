/* Helpers here give -1 with errno set. */
#include "cli/run/passage.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/files/tree.h"

#define MAX_LINKS 40

struct passages {
    const struct user_account *account;
    struct passage {
        const char *path;
        int end; /* What lies there, opened before anything was covered. */
    } * list;
    size_t count;
    dev_t *covers;
    size_t cover_count;
};

static bool is_below_closed(const struct user_account *account, const char *path)
{
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        AUTO(free) char *folder = xstrndup(path, end - path);

        if (!account_may_path(account, folder, X_OK))
            return true;
    }
    return false;
}

static bool is_in_cover(const struct passages *passages, int fd)
{
    struct stat status = {0};

    fstat(fd, &status);
    for (size_t i = 0; i < passages->cover_count; i++)
        if (passages->covers[i] == status.st_dev)
            return true;
    return false;
}

static int cover(struct passages *passages, int *folder)
{
    AUTO(close) int closed = TAKE_FD(*folder);
    struct stat status;

    *folder = tree_new("tmpfs", "mode=755", TREE_INERT);
    if (tree_place(*folder, closed) < 0 || fstat(*folder, &status) < 0)
        return -1;
    *ARRAY_PUSH(passages->covers, passages->cover_count) = status.st_dev;
    return 0;
}

static int dig(struct passages *passages, const struct passage *passage)
{
    AUTO(free) char *names = xstrdup(passage->path + 1);
    AUTO(close) int reached = tree_open(AT_FDCWD, "/");
    struct stat end;

    if (fstat(passage->end, &end) < 0)
        return -1;
    for (char *rest = names; reached >= 0 && rest;) {
        const char *name = strsep(&rest, "/");
        AUTO(close) int folder = TAKE_FD(reached);

        if (!account_may(passages->account, folder, X_OK) && cover(passages, &folder) < 0)
            return -1;
        if (is_in_cover(passages, folder) &&
            (rest || S_ISDIR(end.st_mode) ? mkdirat(folder, name, 0755)
                                          : mknodat(folder, name, S_IFREG, 0)) < 0 &&
            errno != EEXIST)
            return -1;
        reached = tree_open(folder, name);
    }
    if (reached >= 0 && !is_in_cover(passages, reached))
        return 0; /* An outer passage has brought it along. */
    return tree_place(passage->end, reached);
}

/* Where the path leads, or NULL if a link on the way is not root's. */
static char *follow_roots_links(const char *path)
{
    AUTO(free) char *current = *path == '/' ? NULL : getcwd(NULL, 0);
    AUTO(free) char *names = xasprintf("%s/%s", current ?: "", path);
    AUTO(free) char *reached = xstrdup("");
    unsigned links = 0;

    for (char *rest = names; rest;) {
        AUTO(free) char *step = xasprintf("%s/%s", reached, strsep(&rest, "/"));
        AUTO(close) int entry = tree_open(AT_FDCWD, step);
        char *name = strrchr(step, '/') + 1, target[PATH_MAX] = "";
        struct stat status;

        if (fstat(entry, &status) < 0)
            return NULL;
        if (S_ISLNK(status.st_mode)) {
            if (status.st_uid != 0 || ++links > MAX_LINKS ||
                readlinkat(entry, "", target, sizeof(target) - 1) < 0)
                return NULL;
            rest = xasprintf("%s/%s/%s", *target == '/' ? "" : reached, target, rest ?: "");
            free(names);
            names = rest;
            *reached = '\0';
        } else if (strcmp(name, "..") == 0) {
            *(strrchr(reached, '/') ?: reached) = '\0';
        } else if (*name && strcmp(name, ".") != 0) {
            free(reached);
            reached = TAKE_PTR(step);
        }
    }
    return TAKE_PTR(reached);
}

static bool leads_to(const char *named, const char *path)
{
    AUTO(free) char *real = named ? follow_roots_links(named) : NULL;

    return real && strcmp(real, path) == 0;
}

/* Otherwise the user, or a run, could choose with a link what root opens up for them. */
static bool is_roots_choice(const struct invocation *call, const struct user_account *account,
                            const char *path)
{
    static const char *const flags[] = {"ro", "rw"};
    const char *named;

    for (size_t flag = 0; flag < ARRAY_LEN(flags); flag++)
        for (size_t i = 0; (named = flag_value_at(call, flags[flag], i)); i++)
            if (!flag_is_saved(call, flags[flag], i) && leads_to(named, path))
                return true;
    return leads_to(flag_value(call, "workdir") ?: ".", path) ||
           leads_to(account->spelled_home, path);
}

static int dig_all(struct passages *passages, struct error *error)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_set(error, errno, "cannot make a mount namespace: %m");
    for (size_t i = 0; i < passages->count; i++) {
        AUTO(close) int end = tree_open(AT_FDCWD, passages->list[i].path);

        passages->list[i].end = tree_copy(end, 0);
    }
    for (size_t i = 0; i < passages->count; i++)
        if (dig(passages, &passages->list[i]) < 0)
            return error_set(error, errno, "cannot let %s reach %s: %m", passages->account->name,
                             passages->list[i].path);
    return 0;
}

int passages_open(const struct view *view, const struct user_account *account,
                  struct invocation *call)
{
    struct passages passages = {account};
    struct error *error = &call->error;

    if (geteuid() != 0)
        return 0;
    for (size_t i = 0; i < view->share_count; i++) {
        const struct share *share = &view->shares[i];
        const char *path =
            share->mode == SHARE_MEMORY && account->spelled_home ? share->path : share->source;

        if (!path || !is_below_closed(account, path))
            continue;
        if (!is_roots_choice(call, account, path)) {
            free(passages.list);
            return error_set(error, EPERM,
                             "a link that is not root's leads to %s, which is closed to %s. To "
                             "share it, name it directly",
                             path, account->name);
        }
        *ARRAY_PUSH(passages.list, passages.count) = (struct passage){path, -1};
    }

    mode_t callers_umask = umask(0);
    int status = passages.count > 0 ? dig_all(&passages, error) : 0;
    umask(callers_umask);

    for (size_t i = 0; i < passages.count; i++)
        auto_close(&passages.list[i].end);
    free(passages.list);
    free(passages.covers);
    return status;
}
