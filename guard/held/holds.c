#include "guard/held/holds.h"

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/path.h"
#include "guard/base/lists.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/cover/aside.h"
#include "guard/cover/cover.h"
#include "guard/cover/mounts.h"
#include "guard/held/secrets.h"

#define MAX_LINKS 40 /* The kernel's own. */

static struct hashmap pointed_at, pointed_names, pinned;

/* What lies above its share is not the run's to change, and a share that is named is meant. */
static const char *below_share(const char *path)
{
    const struct guarded_share *share = plan_share(path);

    return path + (share ? strlen(share->path) : strlen(path));
}

static size_t pointed_length(const char *path)
{
    for (const char *end = below_share(path); pointed_at.count && *end;) {
        end = strchrnul(end + 1, '/');
        if (hashmap_get(&pointed_at, (struct slice){path, end - path}))
            return end - path;
    }
    return 0;
}

bool is_pointed_at(const char *path)
{
    return pointed_length(path) > 0;
}

/* The first row that decides, and the end of the part of the path that it matches. */
static const struct row *find_row(const char *path, const char **end)
{
    const char *below = below_share(path);

    /* These are the run's own settings and caches. */
    if (below[0] && below[1] == '.' && plan_is_home(path))
        return NULL;
    for (const char *slash = below; *slash; slash = strchrnul(slash + 1, '/')) {
        const struct row *row = list_find_path(autorun_rows, slash + 1);

        if (!row || (row->kind != ROW_HELD && row->kind != ROW_SKIP))
            continue;
        *end = strchrnul(slash + 1, '/');
        for (const char *more = row->pattern; (more = strchr(more, '/')); more++)
            *end = strchrnul(*end + 1, '/');
        return row;
    }
    return NULL;
}

size_t held_length(const char *path)
{
    const char *end;
    const struct row *row = find_row(path, &end);

    return row && row->kind == ROW_HELD ? (size_t)(end - path) : pointed_length(path);
}

bool is_skipped(const char *path)
{
    const char *end;
    const struct row *row = find_row(path, &end);

    return row && row->kind == ROW_SKIP;
}

bool may_be_held(const char *name)
{
    for (const struct row *row = autorun_rows; row->pattern; row++)
        if (row->kind == ROW_HELD && pattern_matches(row->last_name, name, 0))
            return true;
    return pointed_names.count && hashmap_get(&pointed_names, slice_of(name));
}

void hold_path(const char *path)
{
    hashmap_put(&pointed_at, slice_of(path), &pointed_at);
    hashmap_put(&pointed_names, slice_of(path_name(path)), &pointed_names);
}

bool is_pinned(const char *path)
{
    return hashmap_get(&pinned, slice_of(path)) != NULL;
}

/* A walk along a path, as the kernel makes it. */
struct hold_walk {
    char *at;
    struct cover *cover; /* The one that `at` lies in, or NULL. */
    enum pointer_kind kind;
    const struct cover *source; /* What points. It may go, together with what lies in it. */
};

/* Within a cover, it is enough that the run's changes are kept aside. */
static void pin(const struct hold_walk *walk, const char *path, bool is_link)
{
    const char *outside = walk->cover ? walk->cover->path : path;

    if (plan_reach(path) != REACH_WRITE || plan_is_home(path))
        return;
    if (is_link)
        hold_path(path);
    if (walk->cover && walk->cover == walk->source)
        return;
    if (walk->cover)
        walk->cover->is_pinned = true;
    if (!hashmap_put(&pinned, slice_of(outside), &pinned))
        mounts_order(MOUNT_IN_PLACE, outside, NULL, NULL);
}

static void refuse(const char *path)
{
    struct error error;

    error_format(&error, EPERM, "",
                 "git takes its hooks from %s, so any file that the run writes there could run "
                 "outside. Set core.hooksPath to a folder of its own, or accept that with --rw %s",
                 path, path);
    note_failure(&error);
}

/* Only what exists can be covered. */
static void stand_in_for(const char *path, bool is_folder)
{
    AUTO(close) int parent = beneath_make_parent(AT_FDCWD, path, 0755);

    if (is_folder)
        mkdirat(parent, path_name(path), 0755);
    else
        aside_link(path);
}

static void hold(struct hold_walk *walk, bool exists)
{
    const char *path = walk->at;
    const struct guarded_share *share = plan_share(path);
    bool is_secret = walk->kind == POINTER_CONFIG || walk->kind == POINTER_SECRET;
    bool must_exist = walk->kind == POINTER_CONFIG || walk->kind == POINTER_HOOKS ||
                      walk->kind == POINTER_COMMAND;

    if (!share || plan_is_home(path) || (share->named && strcmp(share->path, path) == 0))
        return;
    is_secret =
        is_secret && exists && (share->reach == REACH_WRITE || share->project || share->named) &&
        secret_add(path, walk->kind == POINTER_CONFIG ? SECRET_IN_CONFIG : SECRET_UNRECORDED);
    if (share->reach != REACH_WRITE && !is_secret)
        return;
    if (walk->kind == POINTER_PLACE)
        return exists ? pin(walk, path, false) : (void)0;
    if (path_within(plan.workdir, path))
        return refuse(path);

    hold_path(path);
    if (!walk->cover && !exists && must_exist)
        stand_in_for(path, walk->kind == POINTER_HOOKS);
    if (!walk->cover)
        walk->cover = cover_add(COVER_HELD, path, NULL);
    if (walk->cover)
        pin(walk, path, false);
}

static void step_to(struct hold_walk *walk, char *path)
{
    free(walk->at);
    walk->at = path;
    if (!walk->cover || !path_within(path, walk->cover->path))
        walk->cover = cover_find(path);
}

/* Gives whether `at` exists when the rest of the path has been walked. */
static bool follow(struct hold_walk *walk, const char *path, unsigned *links)
{
    bool exists = true;
    struct slice name;

    if (path[0] == '/')
        step_to(walk, xstrdup("/"));
    for (struct slice rest = slice_of(path); rest.len;) {
        slice_cut(rest, '/', &name, &rest);

        AUTO(free) char *step = xasprintf("%s/%.*s", walk->at, SLICE_ARG(name));
        AUTO(free) char *next = path_tidy(step);
        AUTO(close) int fd = beneath_open(AT_FDCWD, next, O_PATH, 0);
        AUTO(free) char *target = aside_is_link(fd) ? NULL : fd_link_target(fd);

        if (slice_equal(name, SLICE("..")) || fd == -ENOTDIR)
            pin(walk, walk->at, false);
        if (target && ++*links <= MAX_LINKS) {
            pin(walk, next, true);
            exists = follow(walk, target, links);
        } else {
            exists = fd >= 0;
            step_to(walk, TAKE_PTR(next));
        }
    }
    return exists;
}

void hold_pointer(const char *path, enum pointer_kind kind, void *source)
{
    struct hold_walk walk = {xstrdup("/"), NULL, kind, source};
    unsigned links = 0;
    bool exists = follow(&walk, path, &links);
    hold(&walk, exists);
    free(walk.at);
}
