#include "cli/run/repository.h"

#include <sys/stat.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/files/git_link.h"

static char *follow(const char *folder, const char *name, const char *prefix)
{
    AUTO(free) char *file = path_join(folder, name), *target = git_link_target(file, prefix);

    return target ? realpath(target, NULL) : NULL;
}

static char *git_folder_of(const char *top)
{
    AUTO(free) char *dot_git = path_join(top, ".git");

    return follow(top, ".git", "gitdir: ") ?: realpath(dot_git, NULL);
}

static char *folder_to_share(const char *top, const char *git_folder);

static bool is_submodules(const char *top, const char *git_folder)
{
    AUTO(free) char *above = path_parent(top);

    if (strcmp(above, "/") == 0)
        return false;

    AUTO(free) char *outer = git_folder_of(above);
    AUTO(free) char *modules = outer ? path_join(outer, "modules") : NULL;
    AUTO(free) char *trusted = outer ? folder_to_share(above, outer) : NULL;
    return outer ? trusted && path_within(git_folder, modules) : is_submodules(above, git_folder);
}

/* A .git file can name any repository of the user's, and may have come in an archive. So it is
 * believed only if that repository knows the work tree. */
static char *folder_to_share(const char *top, const char *git_folder)
{
    AUTO(free) char *dot_git = path_join(top, ".git"), *named = follow(git_folder, "gitdir", "");
    AUTO(free) char *worktrees = path_parent(git_folder);

    if (strcmp(git_folder, dot_git) == 0)
        return xstrdup(git_folder);
    if (named && strcmp(named, dot_git) == 0 && strcmp(path_name(worktrees), "worktrees") == 0)
        return path_parent(worktrees);
    return is_submodules(top, git_folder) ? xstrdup(git_folder) : NULL;
}

static void warn_of_stranger(const char *top, const char *git_folder)
{
    AUTO(buffer_release) struct buffer quoted = {0};

    text_quote(&quoted, git_folder);
    log_warning(
        "%s/.git leads to a repository that does not know this folder, so git will not work "
        "inside. If it is the right one, add --rw %s",
        top, buffer_string(&quoted));
}

static void share(struct view *view, const char *path, enum share_mode mode)
{
    view_add(view, path, mode, SHARE_FOR_PROJECT);
    view_guard(view, path, GUARD_IN_PLACE);
}

char *repository_share(struct view *view, const char *top)
{
    AUTO(free) char *git_folder = git_folder_of(top);
    const struct share *work = view_find(view, view->workdir);
    enum share_mode mode = work ? work->mode : SHARE_EMPTY;
    const struct share *around = view_find(view, top);
    struct stat status;

    if (!git_folder || mode == SHARE_EMPTY || stat(git_folder, &status) < 0 ||
        !S_ISDIR(status.st_mode))
        return NULL;
    if (!around || around->reason == SHARE_FOR_SYSTEM)
        share(view, top, SHARE_READ);

    AUTO(free) char *wanted = folder_to_share(top, git_folder);
    around = view_find(view, wanted ?: git_folder);
    if (!wanted && (!around || around->reason != SHARE_BY_NAME))
        warn_of_stranger(top, git_folder);
    else if (wanted && (!around || (around->reason != SHARE_BY_NAME && around->mode != mode)))
        share(view, wanted, mode);
    return TAKE_PTR(git_folder);
}
