#include "guard/watch/autorun.h"

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/path.h"
#include "guard/base/aliases.h"
#include "guard/base/company.h"
#include "guard/base/plan.h"
#include "guard/base/rounds.h"
#include "guard/cover/aside.h"
#include "guard/cover/cover.h"
#include "guard/cover/mounts.h"
#include "guard/held/holds.h"
#include "guard/watch/events.h"
#include "guard/watch/trees.h"

static struct hashmap left_in_place;

static bool is_guarded(const char *path)
{
    AUTO(free) char *root = xstrndup(path, held_length(path));

    return plan_reach(path) == REACH_READ || cover_find(root) || is_pinned(root);
}

/* The user's file or folder in the project's top whose path ends as this one does. */
static char *original_of(const char *path, size_t root_length)
{
    for (const char *tail = path; tail < path + root_length; tail = strchrnul(tail + 1, '/')) {
        AUTO(free) char *original = xasprintf("%s%s", plan.top, tail);
        struct stat status;

        if (strcmp(original, path) != 0 && lstat(original, &status) == 0 && is_guarded(original))
            return TAKE_PTR(original);
    }
    return NULL;
}

static bool have_same_text(const char *one, const char *other)
{
    AUTO(buffer_release) struct buffer first = {0}, second = {0};

    return beneath_read(AT_FDCWD, one, &first) == 0 &&
           beneath_read(AT_FDCWD, other, &second) == 0 &&
           slice_equal(buffer_slice(&first), buffer_slice(&second));
}

static bool look_again(const char *path);

/* Whether the host would obey nothing in it but the user's own words. Its files go on being
 * checked. */
static bool is_harmless(const char *path)
{
    size_t root_length = held_length(path);
    struct stat status;

    if (lstat(path, &status) < 0)
        return errno == ENOENT;
    if (S_ISDIR(status.st_mode)) {
        AUTO(closedir) DIR *listing = beneath_list(AT_FDCWD, path);
        bool harmless = listing != NULL;

        for (const struct dirent *entry; harmless && (entry = listing_next(listing));) {
            AUTO(free) char *below = path_join(path, entry->d_name);

            harmless = held_length(below) != root_length || is_harmless(below);
        }
        return harmless;
    }

    AUTO(free) char *original = status.st_size ? original_of(path, root_length) : NULL;
    if (!S_ISREG(status.st_mode) || status.st_nlink > 1 ||
        (status.st_size && (!original || !have_same_text(path, original))))
        return false;
    hashmap_put(&left_in_place, slice_of(path), &left_in_place);
    aliases_note(path, &status);
    rounds_add(path, look_again);
    return true;
}

static bool look_again(const char *path)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return errno == EACCES;
    if (!hashmap_get(&left_in_place, slice_of(path)))
        return false;
    if (is_harmless(path))
        return true;
    autorun_examine(path, BY_RUN);
    return false;
}

static void take_aside(const char *path, size_t root_length)
{
    AUTO(close) int fd = beneath_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    bool is_root = strlen(path) == root_length;

    if (fd < 0)
        return aside_take(path, "a file that runs by itself", is_root);
    fd_allow_owner(fd, S_IRWXU);

    AUTO(closedir) DIR *listing = beneath_list(fd, "");
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO(free) char *below = path_join(path, entry->d_name);

        if (held_length(below) == root_length && !is_harmless(below))
            take_aside(below, root_length);
    }
}

/* Worktrees that an agent keeps there are too much for the view. */
static struct cover *cover_root(const char *root)
{
    AUTO(free) char *worktrees = path_join(root, "worktrees");
    struct stat status;
    bool is_spared =
        lstat(worktrees, &status) == 0 && S_ISDIR(status.st_mode) && !held_length(worktrees);

    return cover_add(COVER_HELD, root, is_spared ? path_name(worktrees) : NULL);
}

/* A link is held where it leads, too. */
static void cover_users(const char *root)
{
    AUTO(close) int fd = beneath_open(AT_FDCWD, root, O_PATH, 0);
    AUTO(free) char *target = aside_is_link(fd) ? NULL : fd_link_target(fd);

    if (target)
        return hold_pointer(root, POINTER_MAYBE, NULL);
    cover_root(root);

    AUTO(closedir) DIR *listing = beneath_list(fd, "");
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO(free) char *below = path_join(root, entry->d_name);

        if (entry->d_type == DT_LNK && held_length(below))
            hold_pointer(below, POINTER_MAYBE, NULL);
    }
}

static void examine_users(const char *path, const char *root)
{
    AUTO(free) char *parent = path_parent(path);

    hashmap_remove(&left_in_place, slice_of(path));
    /* Until the cover is on, the run can open what has come from outside. */
    if (mounts_have_started())
        events_watch_each_write(parent);
    /* A cover would keep a later run from removing its worktree. */
    if (!cover_find(root) && !(tree_is_runs_around(path) && is_harmless(root)))
        cover_users(root);
}

static void examine_runs(const char *path, const char *root, enum author author)
{
    AUTO(free) char *original = original_of(root, strlen(root));
    const char *suspect = cover_find(root) ? path : root;
    struct stat status;
    bool is_folder = lstat(root, &status) == 0 && S_ISDIR(status.st_mode);

    /* A new folder is covered at once, so that its files never reach the host. */
    if (is_harmless(path) && !(is_folder && !original && author == BY_RUN))
        return;
    if (is_folder)
        cover_root(root);
    if (!is_harmless(suspect))
        take_aside(suspect, strlen(root));
    cover_root(root);
}

bool autorun_examine(const char *path, enum author author)
{
    AUTO(free) char *root = xstrndup(path, held_length(path));
    bool is_users = author == BY_USER || (author == BY_ANYONE && *root && !company_at(path));
    bool is_runs = *root && !is_users && (author == BY_RUN || !is_guarded(path));

    if (is_runs)
        examine_runs(path, root, author);
    else if (*root && is_users)
        examine_users(path, root);
    return is_runs;
}

void autorun_confirm(const char *path)
{
    AUTO(free) char *root = xstrndup(path, held_length(path));

    examine_runs(path, root, BY_RUN_UNLESS_COVERED);
}

void autorun_restore(void)
{
    AUTO(free) char *stored = aside_name(plan.workdir);
    AUTO(closedir) DIR *listing = beneath_list(aside_folder(false), stored);

    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO(free) char *path = path_join(plan.workdir, aside_entry_name(entry->d_name));

        if (entry->d_type == DT_REG && held_length(path) && aside_link(path) == 0)
            cover_root(path);
    }
}
