#include "guard/watch/trees.h"

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/path.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/base/rounds.h"
#include "guard/cover/aside.h"
#include "guard/cover/mounts.h"
#include "guard/git/layout.h"
#include "guard/git/pointers.h"
#include "guard/held/holds.h"
#include "guard/watch/autorun.h"
#include "guard/watch/events.h"
#include "guard/watch/repositories.h"

/* Each is a set of tops: of work trees, or of bare repositories. */
static struct hashmap users, runs, unsettled;

static void add(struct hashmap *set, const char *top)
{
    hashmap_put(set, slice_of(top), set);
}

static bool has(const struct hashmap *set, const char *top)
{
    return hashmap_get(set, slice_of(top)) != NULL;
}

bool tree_is_runs_around(const char *path)
{
    for (const char *end = path + strlen(path); (end = memrchr(path, '/', end - path));)
        if (hashmap_get(&runs, (struct slice){path, end - path}))
            return true;
    return false;
}

static char *git_folder_of(const char *top)
{
    AUTO(free) char *dot_git = path_join(top, ".git");
    AUTO(free) char *real = realpath(dot_git, NULL);
    AUTO(free) char *target = real ? git_link_target(real, "gitdir: ") : NULL;
    AUTO(close) int bare = beneath_open(AT_FDCWD, top, O_PATH | O_DIRECTORY, 0);

    if (real)
        return target ? realpath(target, NULL) : TAKE_PTR(real);
    return bare >= 0 && is_git_folder(bare) ? xstrdup(top) : NULL;
}

static void visit_pointers(const char *top, pointer_visitor *visit, void *context)
{
    AUTO(free) char *git_folder = git_folder_of(top);
    struct error error;

    if (pointers_visit(git_folder, top, visit, context ?: cover_find(git_folder ?: "")) ==
        -ENOENT) {
        error_format(&error, ENOENT, "",
                     "git is not installed in /usr/bin, and Tower needs it to guard %s. Install "
                     "it with `sudo apt install git`",
                     top);
        note_failure(&error);
    }
}

/* In the run's own tree nothing is pinned, so a link on the way is taken aside. */
static void claim_pointer(const char *spelled, enum pointer_kind kind, void *author)
{
    if (kind == POINTER_PLACE || kind == POINTER_SECRET)
        return;
    for (const char *end = spelled; *end;) {
        end = strchrnul(end + 1, '/');

        AUTO(free) char *step = xstrndup(spelled, end - spelled), *path = path_tidy(step);
        struct stat status = {0};

        if (plan_reach(path) != REACH_WRITE || repository_is_part(path) || is_pinned(path))
            continue;
        lstat(path, &status);
        if (*end && !S_ISLNK(status.st_mode))
            continue;
        hold_path(path);
        if (status.st_mode)
            autorun_examine(path, *(const enum author *)author);
        return;
    }
}

/* The git folder of a worktree names the worktree in return. */
static bool is_named_in_return(const char *dot_git, const char *git_folder)
{
    AUTO(free) char *file = path_join(git_folder, "gitdir");
    AUTO(free) char *named = git_link_target(file, "");
    AUTO(free) char *real = named ? realpath(named, NULL) : NULL;

    return real && strcmp(real, dot_git) == 0;
}

/* Every git folder that the run can write is covered or disarmed. Others may point into the tree.
 */
static bool leads_within_reach(const char *dot_git)
{
    AUTO(free) char *target = git_link_target(dot_git, "gitdir: ");
    AUTO(free) char *tidy = target ? path_tidy(target) : NULL;
    AUTO(close) int folder = target ? beneath_open(AT_FDCWD, target, O_PATH, 0) : -1;

    return (folder >= 0 || folder == -ENOENT) &&
           (plan_reach(tidy) == REACH_WRITE || is_named_in_return(dot_git, tidy));
}

static void disarm_dot_git(const char *path, const struct stat *status)
{
    if (S_ISDIR(status->st_mode) ||
        (S_ISREG(status->st_mode) && (status->st_size == 0 || leads_within_reach(path))))
        return;
    aside_take(path, "a pointer to a git folder elsewhere", true);
}

static bool check_runs_tree(const char *top)
{
    AUTO(free) char *dot_git = path_join(top, ".git");
    struct stat status;

    if (!has(&runs, top))
        return false;
    if (lstat(dot_git, &status) == 0)
        disarm_dot_git(dot_git, &status);
    else if (errno == EACCES)
        return true;

    AUTO(free) char *git_folder = git_folder_of(top);
    if (git_folder)
        visit_pointers(top, claim_pointer, &(enum author){BY_RUN_UNLESS_COVERED});
    else if (lstat(dot_git, &status) < 0)
        hashmap_remove(&runs, slice_of(top));
    return has(&runs, top);
}

static void note_tree(const char *top, bool is_runs)
{
    hashmap_remove(is_runs ? &users : &runs, slice_of(top));
    add(is_runs ? &runs : &users, top);
    add(&unsettled, top);
    if (is_runs)
        rounds_add(top, check_runs_tree);
}

void tree_examine_git_folder(const char *path, enum author author)
{
    bool is_bare = strcasecmp(path_name(path), ".git") != 0;
    AUTO(free) char *top = is_bare ? xstrdup(path) : path_parent(path);
    bool is_still_users = has(&users, top) && (cover_find(path) || plan_reach(path) != REACH_WRITE);

    /* One that the run has moved has new places to point at. */
    note_tree(top, author != BY_USER && author != BY_ANYONE && !is_still_users);
}

static bool is_an_earlier_runs(const char *dot_git)
{
    AUTO(free) char *target = git_link_target(dot_git, "gitdir: ");

    return target && leads_within_reach(dot_git) &&
           (worktree_is_runs(target) || access(target, F_OK) < 0);
}

void tree_examine_dot_git(const char *path, const struct stat *status, enum author author)
{
    AUTO(free) char *top = path_parent(path), *target = git_link_target(path, "gitdir: ");
    bool is_guarded = plan_reach(path) != REACH_WRITE || cover_find(path) || is_pinned(path);
    bool is_users = author == BY_USER ||
                    (author == BY_ANYONE && S_ISREG(status->st_mode) && leads_within_reach(path)) ||
                    (author == BY_ANYONE && time_compare(status->st_ctim, events_since()) < 0);

    if (S_ISDIR(status->st_mode) || (is_guarded && !is_users && author != BY_RUN))
        return;
    if (!is_users || (!is_guarded && strcmp(top, plan.top) != 0 && is_an_earlier_runs(path))) {
        disarm_dot_git(path, status);
        return note_tree(top, true);
    }
    if (S_ISREG(status->st_mode) && plan_reach(path) == REACH_WRITE)
        cover_add(COVER_FIXED, path, NULL);
    hold_pointer(target ?: path, POINTER_PLACE, NULL);
    note_tree(top, false);
}

void trees_find_above(const char *share)
{
    for (const char *end = share + strlen(share); (end = memrchr(share, '/', end - share));) {
        AUTO(free) char *top = xstrndup(share, end - share), *dot_git = xasprintf("%s/.git", top);

        if (*top && access(dot_git, F_OK) == 0)
            note_tree(top, false);
    }
}

void trees_reconsider(void)
{
    struct hashmap_walk walk = {0};

    for (const struct hashmap_entry *top; (top = hashmap_next(&users, &walk));)
        add(&unsettled, top->key);
}

void trees_settle(void)
{
    struct hashmap tops = unsettled;
    struct hashmap_walk walk = {0};
    enum author author = mounts_have_started() ? BY_RUN_UNLESS_COVERED : BY_USER;

    unsettled = (struct hashmap){0};
    for (const struct hashmap_entry *top; (top = hashmap_next(&tops, &walk));)
        if (has(&runs, top->key) || plan_is_home(top->key))
            visit_pointers(top->key, claim_pointer, &author);
        else
            visit_pointers(top->key, hold_pointer, NULL);
    hashmap_clear(&tops, NULL);
}
