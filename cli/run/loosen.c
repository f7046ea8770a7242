#include "cli/run/loosen.h"

#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/wire/guard_link.h"

static bool is_writable_file(const struct share *share)
{
    struct stat status;

    return share->mode == SHARE_WRITE && share->form == SHARE_MOUNTED &&
           stat(share->path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_guarded(const struct view *view, const char *path)
{
    for (const struct view_guard *guard = view->guards; guard < view->guards + view->guard_count;
         guard++)
        if (guard->kind != GUARD_IN_PLACE && path_within(path, guard->path))
            return true;
    return false;
}

static const struct share *innermost(const struct view *view, const char *path)
{
    for (size_t i = view->share_count; i-- > 0;)
        if (view->shares[i].form == SHARE_MOUNTED && path_within(path, view->shares[i].path))
            return &view->shares[i];
    return NULL;
}

static enum share_form form_for(const struct view *view, const char *path, const char *folder)
{
    const struct share *around = innermost(view, folder);

    /* Only in the working folder is a link refused that the run puts in the file's place. */
    if (around && share_is_at_its_source(around))
        return around->mode == SHARE_WRITE && path_within(path, view->workdir) ? SHARE_LOOSE
                                                                               : SHARE_MOUNTED;
    if (around ? around->mode == SHARE_WRITE || around->mode == SHARE_MEMORY
               : view_is_temporary(folder))
        return SHARE_LONE;
    /* A folder there would cover the sandbox's own, or open a hidden one. */
    return path_within("/var/tmp", folder) || path_within(folder, view->workdir)
               ? SHARE_MOUNTED
               : SHARE_LONE_IN_OWN_FOLDER;
}

static void loosen(struct view *view, struct share *share)
{
    AUTO(free) char *folder = path_parent(share->path);
    AUTO(free) char *in_view = xasprintf(ASIDE_INSIDE "%s", share->path);

    share->form = form_for(view, share->path, folder);
    if (share_is_lone(share))
        view_link(view, share->path, in_view);
    if (share->form == SHARE_LOOSE)
        view_guard(view, folder, GUARD_IN_PLACE);
    if (share->form == SHARE_LONE_IN_OWN_FOLDER)
        view_add(view, folder, SHARE_MEMORY, SHARE_FOR_TOWER);
}

void view_loosen_files(struct view *view)
{
    for (size_t i = 0; i < view->share_count; i++)
        if (is_writable_file(&view->shares[i]) && !is_guarded(view, view->shares[i].path))
            loosen(view, &view->shares[i]);
}
