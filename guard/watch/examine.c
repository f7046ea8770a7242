#include "guard/watch/examine.h"

#include <limits.h>

#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/path.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/base/rounds.h"
#include "guard/cover/cover.h"
#include "guard/cover/mounts.h"
#include "guard/held/holds.h"
#include "guard/held/secrets.h"
#include "guard/watch/autorun.h"
#include "guard/watch/folders.h"
#include "guard/watch/listings.h"
#include "guard/watch/repositories.h"
#include "guard/watch/trees.h"

/* Leaves room for the longest name in it, and for the files of a git folder of that name. */
#define MAX_FOLDER_PATH (PATH_MAX - 2 * NAME_MAX)

static void look(const char *path, enum author author, bool again);

static bool is_closed(const char *path)
{
    return faccessat(AT_FDCWD, path, R_OK | X_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) < 0 &&
           errno == EACCES;
}

/* The owner of a closed folder can open it again, and no event tells of that. */
static bool retry(const char *path)
{
    AUTO(free) char *parent = path_parent(path);
    struct stat status;

    if (is_closed(parent) ||
        (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && is_closed(path)))
        return true;
    examine(path, BY_RUN_UNLESS_COVERED);
    examine_finish_batch();
    return false;
}

/* git could reach what is in it by a relative path, and the guard cannot. */
static bool keep_closed(const char *path)
{
    AUTO(close) int folder = beneath_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);

    if (folder >= 0 && chmod(fd_path(folder).text, 0) == 0)
        note_disarmed(path, "a folder that is too deep to be checked, and is now closed", NULL);
    return folder >= 0 || folder == -EACCES;
}

static bool has_name(struct slice names, const char *wanted)
{
    for (struct slice name; slice_cut(names, '\0', &name, &names);)
        if (slice_equal_nocase(name, slice_of(wanted)))
            return true;
    return false;
}

static bool is_share(const char *path)
{
    const struct guarded_share *share = plan_share(path);

    return share && strcmp(share->path, path) == 0;
}

static void look_at_entry(const char *folder, const char *name, enum author author, bool again)
{
    AUTO(free) char *path = path_join(folder, name);

    if (!is_share(path) && !(again && folder_is_unmarked(path)))
        look(path, author, false);
}

static int enter(const char *path, const struct stat *status, struct buffer *names)
{
    /* Such a folder can be passed through, but not listed. */
    if ((status->st_mode & (S_IRUSR | S_IXUSR)) == S_IXUSR && plan_reach(path) == REACH_WRITE) {
        AUTO(close) int folder = beneath_open(AT_FDCWD, path, O_PATH, 0);

        fd_allow_owner(folder, S_IRUSR);
    }
    return folder_enter(path, status, names);
}

/* .git tells whose work tree this is, and a held file may be the original of copies further down.
 */
enum { TURNS = 3 };
static int turn_of(const char *name)
{
    return strcmp(name, ".git") == 0 ? 0 : may_be_held(name) ? 1 : 2;
}

static void look_into(const char *path, const struct stat *status, enum author author, bool again)
{
    AUTO(buffer_release) struct buffer names = {0};
    struct slice name;

    if (strlen(path) > MAX_FOLDER_PATH) {
        if (plan_reach(path) == REACH_WRITE && keep_closed(path))
            rounds_add(path, keep_closed);
        return;
    }
    if (enter(path, status, &names) == -EACCES && status->st_uid == geteuid())
        rounds_add(path, retry);
    repository_examine_folder(path, has_name(buffer_slice(&names), "HEAD"), author);
    if (author == BY_RUN)
        author = BY_RUN_UNLESS_COVERED;
    else if (author == BY_USER && mounts_have_started())
        author = BY_ANYONE;

    for (int turn = 0; turn < TURNS; turn++)
        for (struct slice rest = buffer_slice(&names); slice_cut(rest, '\0', &name, &rest);)
            if (turn_of(name.ptr) == turn)
                look_at_entry(path, name.ptr, author, again);
}

/* Of a folder that is only there to be read, the top is searched for secrets. */
static bool is_searched(const char *path, const struct guarded_share *share, bool is_folder)
{
    if (share->reach == REACH_WRITE || share->project)
        return true;
    return share->reach == REACH_READ && share->named &&
           (!is_folder || strcmp(path, share->path) == 0 || strcmp(path_name(path), ".git") == 0);
}

static void look(const char *path, enum author author, bool again)
{
    const struct guarded_share *share = plan_share(path);
    const char *name = path_name(path);
    struct stat status;

    if (!share)
        return;
    if (lstat(path, &status) < 0) {
        if (errno == EACCES && share->reach == REACH_WRITE)
            rounds_add(path, retry);
        return;
    }
    if (!is_searched(path, share, S_ISDIR(status.st_mode)) ||
        !repository_examine_entry(path, author))
        return;

    /* For kernels that have no wall against the host's sockets; see cli/run/guards.h. */
    if (S_ISSOCK(status.st_mode) && (author == BY_USER || author == BY_ANYONE))
        cover_add(COVER_FIXED, path, NULL);
    if (is_secret_name(name)) {
        AUTO(free) char *parent = path_parent(path);

        secret_examine(path, &status, author, folder_is_unmarked(parent));
    }

    bool is_runs = share->reach == REACH_WRITE && (may_be_held(name) || mounts_have_started()) &&
                   !repository_view_holds(path) && autorun_examine(path, author);
    if (strcasecmp(name, ".git") == 0)
        tree_examine_dot_git(path, &status, author);
    if (S_ISDIR(status.st_mode))
        look_into(path, &status, author, again);
    if (S_ISDIR(status.st_mode) && is_runs)
        autorun_confirm(path);
}

void examine(const char *path, enum author author)
{
    AUTO(free) char *parent = path_parent(path);

    /* A mount lies on a file, and goes when someone outside puts another in its place. */
    if (author == BY_USER && is_share(path) && plan_reach(path) != REACH_WRITE)
        cover_add(COVER_FIXED, path, NULL);
    if (author == BY_RUN && mounts_have_started() && is_share(path) &&
        plan_reach(parent) == REACH_WRITE)
        plan_drop_exceptions(path);
    look(repository_is_completed_by(path) ? parent : path, author, false);
}

void examine_again(const char *path, enum author author)
{
    look(path, author, true);
}

void examine_shares(enum author author)
{
    for (const struct guarded_share *share = plan.shares; share < plan.shares + plan.share_count;
         share++) {
        if (plan_share(share->path) != share)
            continue;
        if (share->reach == REACH_WRITE && author == BY_USER)
            trees_find_above(share->path);
        look(share->path, author, false);
    }
    examine_finish_batch();
}

static bool is_socket(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

bool examine_cares_for(const char *path, enum author author)
{
    return (author == BY_USER && is_socket(path)) || name_matters(path_name(path)) ||
           repository_is_part(path) || held_length(path) || secret_is_known(path) || is_share(path);
}

void examine_finish_batch(void)
{
    trees_settle();
}
