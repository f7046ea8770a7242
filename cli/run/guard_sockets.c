#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/run/guards.h"

DEFINE_AUTO(FILE *, fclose)
DEFINE_AUTO(FTS *, fts_close)

static void hide_if_socket(struct view *view, const char *path)
{
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        view_guard(view, path, GUARD_HIDDEN);
}

/* The kernel's list is quick, so it serves for the system's folders. It lacks sockets that were
 * moved, bound by a relative path, or made in another network namespace. */
static void hide_listed(struct view *view)
{
    AUTO(fclose) FILE *list = fopen("/proc/net/unix", "re");
    AUTO(free) char *line = NULL;
    size_t size = 0;

    while (list && getline(&line, &size, list) > 0) {
        char *path = strstr(line, " /");

        if (path) {
            path[strcspn(path, "\n")] = '\0';
            hide_if_socket(view, path + 1);
        }
    }
}

static void hide_below(struct view *view, char *folder)
{
    AUTO(fts_close)
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_DEFAULT)
            hide_if_socket(view, entry->fts_path);
}

void guard_sockets(struct view *view)
{
    hide_listed(view);
    for (size_t i = 0; i < view->share_count; i++)
        if (view->shares[i].reason != SHARE_FOR_SYSTEM && share_is_at_its_source(&view->shares[i]))
            hide_below(view, view->shares[i].path);
}
