/* The user's own Tower files: saved flags, recipes, and every project's state. */
#include <fcntl.h>
#include <fnmatch.h>

#include "cli/home/trail.h"
#include "cli/recipe/saved_flags.h"
#include "cli/run/guards.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/file.h"

/* Also each link on the way, as people keep such files in a repository and link to them. */
static int guard_trail(struct view *view, const char *path, enum guard_kind kind,
                       struct error *error)
{
    AUTO(trail_release) struct trail trail = {0};
    int r = trail_follow(&trail, path);

    for (size_t i = 0; i < trail.link_count; i++)
        view_guard(view, trail.links[i].path, GUARD_IN_PLACE);
    if (r == 0)
        view_guard(view, trail.end, kind);
    else if (trail.link_count > 0 && view_is_writable(view, trail.end))
        return error_set(error, EPERM,
                         "%s leads to %s, which is missing and which this run could write. Make "
                         "it, or remove the link",
                         path, trail.end);
    return 0;
}

/* It is made where the run could make it. */
static int guard_folder(struct view *view, const char *folder, struct error *error)
{
    AUTO(trail_release) struct trail trail = {0};
    int r = trail_follow(&trail, folder);

    r = r < 0 && view_is_writable(view, trail.end) ? folder_make(folder, 0700) : 0;
    if (r < 0)
        return error_set(error, -r, "cannot make %s, to keep the run from making it: %m", folder);
    return guard_trail(view, folder, GUARD_HIDDEN, error);
}

static int guard_entry(struct view *view, const char *folder, const char *name,
                       enum guard_kind kind, struct error *error)
{
    AUTO(free) char *path = xasprintf("%s/%s", folder, name);

    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0
               ? 0
               : guard_trail(view, path, kind, error);
}

static int guard_config(struct view *view, const char *folder, struct error *error)
{
    AUTO(free) char *recipes = xasprintf("%s/recipes", folder);
    AUTO(closedir) DIR *entries = opendir(recipes);
    int r = guard_folder(view, folder, error)
                ?: guard_entry(view, folder, SAVED_FLAGS_FILE, GUARD_HIDDEN, error)
                ?: guard_entry(view, folder, "recipes", GUARD_READ_ONLY, error);

    for (const struct dirent *entry; r == 0 && entries && (entry = readdir(entries));)
        if (*entry->d_name != '.')
            r = guard_entry(view, recipes, entry->d_name, GUARD_READ_ONLY, error);
    return r;
}

/* What lies in a kept home is a run's work, which the user may want to go on with. */
static int guard_state(struct view *view, const char *folder, struct error *error)
{
    AUTO(free) char *real = realpath(folder, NULL);

    for (size_t i = 0; real && i < view->share_count; i++) {
        const struct share *share = &view->shares[i];

        if (share_is_at_its_source(share) && path_within(share->path, real) &&
            fnmatch("/projects/*/home", share->path + strlen(real),
                    FNM_PATHNAME | FNM_LEADING_DIR) != 0)
            return error_set(error, EPERM, "%s is Tower's own and cannot be shared with a sandbox",
                             share->path);
    }
    return guard_folder(view, folder, error);
}

int guard_user_files(struct view *view, const struct shell *shell, struct error *error)
{
    /* A shell with no variables reads them in their usual places. */
    const struct shell shells[] = {*shell, {shell->account}};
    int r = 0;

    for (size_t i = 0; r == 0 && i < ARRAY_LEN(shells); i++) {
        AUTO(free) char *config = shell_config_folder(&shells[i]);
        AUTO(free) char *state = shell_state_folder(&shells[i]);

        r = guard_state(view, state, error) ?: config ? guard_config(view, config, error) : 0;
    }
    return r;
}
