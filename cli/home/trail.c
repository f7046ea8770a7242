#include "cli/home/trail.h"

#include <limits.h>
#include <string.h>

#include "common/base/memory.h"

#define MAX_LINKS 40 /* As in path_resolution(7). */

static void step_back(char *path)
{
    if (*path)
        *strrchr(path, '/') = '\0';
}

/* While it walks, the root is "". */
static int walk(struct trail *trail, const char *path)
{
    AUTO(free) char *names = xstrdup(path);
    char *rest = names;

    if (*path == '/')
        *trail->end = '\0';
    for (const char *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, "..") == 0)
            step_back(trail->end);
        if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;

        AUTO(free) char *before = trail->end, *target = xcalloc(PATH_MAX, 1);
        trail->end = xasprintf("%s/%s", before, name);
        if (readlink(trail->end, target, PATH_MAX - 1) < 0) {
            if (errno != EINVAL)
                return -errno;
            continue;
        }
        if (trail->link_count == MAX_LINKS)
            return -ELOOP;
        *ARRAY_PUSH(trail->links, trail->link_count) =
            (struct view_link){xstrdup(trail->end), xstrdup(target)};
        step_back(trail->end);

        int r = walk(trail, target);
        if (r < 0)
            return r;
    }
    return 0;
}

int trail_follow(struct trail *trail, const char *path)
{
    AUTO(free) char *current = *path == '/' ? NULL : getcwd(NULL, 0);
    AUTO(free) char *whole = xasprintf("%s/%s", current ?: "", path);

    *trail = (struct trail){.end = xcalloc(sizeof("/"), 1)};
    if (*path != '/' && !current)
        return -errno;

    int r = walk(trail, whole);
    if (!*trail->end)
        memcpy(trail->end, "/", sizeof("/"));
    return r;
}

bool path_may_be_planted(const char *path, const struct view *view, const char *project)
{
    return path_within(path, project) || view_is_writable(view, path);
}

bool trail_may_be_planted(const struct trail *trail, const struct view *view, const char *project)
{
    for (size_t i = 0; i < trail->link_count; i++)
        if (path_may_be_planted(trail->links[i].path, view, project))
            return true;
    return false;
}

void trail_release(struct trail *trail)
{
    for (size_t i = 0; i < trail->link_count; i++) {
        free(trail->links[i].path);
        free(trail->links[i].target);
    }
    free(trail->links);
    free(trail->end);
    *trail = (struct trail){0};
}
