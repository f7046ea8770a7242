#include "guard/watch/repositories.h"

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/path.h"
#include "guard/base/lists.h"
#include "guard/base/plan.h"
#include "guard/base/rounds.h"
#include "guard/cover/aside.h"
#include "guard/cover/mounts.h"
#include "guard/git/disarm.h"
#include "guard/git/layout.h"
#include "guard/held/holds.h"
#include "guard/watch/events.h"
#include "guard/watch/trees.h"

struct repository {
    char *path;
    struct cover *cover; /* NULL for the run's, and for one that it can only read. */
    bool was_runs;       /* It stays so when the user takes it over. */
};

static struct hashmap repositories;

static void forget(const char *path)
{
    AUTO(free) struct repository *repository = hashmap_remove(&repositories, slice_of(path));

    if (repository)
        free(repository->path);
}

static struct repository *repository_around(const char *path)
{
    struct repository *found = NULL;

    for (const char *end = path + strlen(path); !found && (end = memrchr(path, '/', end - path));)
        found = hashmap_get(&repositories, (struct slice){path, end - path});
    return found;
}

bool repository_is_part(const char *path)
{
    return repository_around(path) != NULL;
}

static bool is_dot_git(const char *path)
{
    return strcasecmp(path_name(path), ".git") == 0;
}

/* One named .git counts while it is still being made, or after a run has broken it. */
static bool counts(const char *path)
{
    AUTO(close) int folder = beneath_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);

    return folder >= 0 && (is_dot_git(path) || is_git_folder(folder));
}

bool repository_is_completed_by(const char *path)
{
    static const char *const marks[] = {"HEAD", "objects", "refs", "commondir"};
    AUTO(free) char *parent = path_parent(path);

    for (size_t i = 0; i < ARRAY_LEN(marks); i++)
        if (strcasecmp(path_name(path), marks[i]) == 0)
            return !hashmap_get(&repositories, slice_of(parent)) && counts(parent);
    return false;
}

static bool is_spared(const struct cover *cover, const char *git_folder, const char *path)
{
    return cover->spared && path_within(path + strlen(git_folder) + 1, cover->spared);
}

bool repository_view_holds(const char *path)
{
    const struct repository *repository = repository_around(path);

    return repository && repository->cover && !is_spared(repository->cover, repository->path, path);
}

static bool disarm_again(const char *path)
{
    const struct repository *repository = hashmap_get(&repositories, slice_of(path));
    struct stat status;

    if (!repository || repository->cover)
        return false;
    if (counts(path))
        disarm_folder(path, (struct timespec){0});
    else if (lstat(path, &status) == 0 ? status.st_mode & S_IXUSR : errno != EACCES)
        forget(path);
    return hashmap_get(&repositories, slice_of(path)) != NULL;
}

/* The objects are most of git's work, so those of the project's own repository bypass the view. */
static bool should_spare(const char *path)
{
    AUTO(free) char *parent = path_parent(path), *objects = path_join(path, "objects");
    const char *share = plan_share(path)->path;
    struct stat status;

    return (strcmp(share, path) == 0 || strcmp(share, parent) == 0) && !mounts_have_started() &&
           lstat(objects, &status) == 0 && S_ISDIR(status.st_mode) && !plan_is_home(path);
}

static void hold_alternates(const char *path)
{
    AUTO(free) char *info = path_join(path, "objects/info");
    AUTO(free) char *local = path_join(info, "alternates");
    AUTO(free) char *http = path_join(info, "http-alternates");

    mkdir(info, 0755);
    hold_path(local);
    hold_path(http);
    cover_add(COVER_HELD, info, NULL);
}

static void cover(struct repository *repository)
{
    bool spare = should_spare(repository->path);

    repository->cover = cover_add(COVER_GIT, repository->path, spare ? "objects" : NULL);
    if (spare)
        hold_alternates(repository->path);
}

/* Were the .git beside it broken, git would take the work tree itself for a repository. */
static bool lies_beside_dot_git(const char *path)
{
    AUTO(free) char *dot_git = path_join(path, ".git");
    struct stat status;

    return !is_dot_git(path) && lstat(dot_git, &status) == 0;
}

void repository_examine_folder(const char *path, bool has_head, enum author author)
{
    bool is_users = author == BY_USER || author == BY_ANYONE;

    if (!(has_head || is_dot_git(path)) || !counts(path))
        return forget(path);
    if (!is_users && lies_beside_dot_git(path) && plan_reach(path) == REACH_WRITE) {
        AUTO(free) char *head = path_join(path, "HEAD");

        return aside_take(head, "a file that git could obey", false);
    }

    struct repository *repository = hashmap_get(&repositories, slice_of(path));
    bool is_new = !repository || repository->cover;
    if (!repository) {
        hashmap_put(&repositories, slice_of(path), repository = NEW(struct repository));
        repository->path = xstrdup(path);
    }
    repository->cover = cover_find(path);
    if (plan_reach(path) == REACH_WRITE && !repository->cover) {
        /* The run may have been quicker than the watch. */
        if (is_users && is_new)
            cover(repository);
        if (mounts_have_started()) {
            events_watch_each_write(path);
            disarm_folder(path, repository->cover ? events_since() : (struct timespec){0});
        }
        if (!repository->cover) {
            repository->was_runs = true;
            rounds_add(path, disarm_again);
        }
    }
    tree_examine_git_folder(path, author);
}

static bool is_obeyed(const struct repository *repository, const char *path)
{
    const struct row *row = list_find_path(git_file_rows, path + strlen(repository->path) + 1);

    return row && (row->kind == ROW_CONFIG || row->kind == ROW_HELD);
}

static bool is_folder(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool repository_examine_entry(const char *path, enum author author)
{
    struct repository *repository = repository_around(path);

    if (!repository)
        return true;

    const char *git_folder = repository->path;
    bool is_outsiders = author == BY_USER && mounts_have_started();
    if (is_outsiders && is_obeyed(repository, path))
        trees_reconsider();
    if (plan_reach(path) != REACH_WRITE || plan_share(path) != plan_share(git_folder))
        return false;

    /* Once the user has set it up, it is theirs. */
    if (!repository->cover && is_outsiders && disarm_is_needed(git_folder, path))
        cover(repository);

    bool is_open = !repository->cover || is_spared(repository->cover, git_folder, path);
    bool is_runs = author == BY_RUN || (author == BY_RUN_UNLESS_COVERED && is_open);
    if (is_runs && !cover_find(path) && (author == BY_RUN || !is_folder(path)))
        disarm_entry(git_folder, path);
    /* The folder of hooks is watched for those that the user adds. */
    return is_open || repository->cover->is_late || is_obeyed(repository, path);
}

void repositories_finish(void)
{
    struct hashmap_walk walk = {0};

    for (const struct hashmap_entry *entry; (entry = hashmap_next(&repositories, &walk));)
        if (((const struct repository *)entry->value)->was_runs)
            disarm_gate_remotes(entry->key);
}
