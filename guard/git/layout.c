#include "guard/git/layout.h"

#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/files/path.h"
#include "guard/base/lists.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/git/index.h"
#include "guard/git/pointers.h"

/* In the folder of a worktree that a run has added. No run can see or write it. */
#define RUNS_MARK "tower-made"

static mode_t type_of(int folder, const char *path)
{
    struct stat status;

    return fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_mode & S_IFMT : 0;
}

bool is_git_folder(int folder)
{
    mode_t head = type_of(folder, "HEAD");

    return head && head != S_IFDIR &&
           (type_of(folder, "commondir") ||
            (type_of(folder, "objects") && type_of(folder, "refs")));
}

bool worktree_is_runs(const char *git_folder)
{
    AUTO(free) char *mark = path_join(git_folder, RUNS_MARK);

    return type_of(AT_FDCWD, mark) != 0;
}

/* The `.git` file of the worktree whose git folder this is. */
static char *worktree_file(const char *git_folder)
{
    AUTO(free) char *path = path_join(git_folder, "gitdir");
    AUTO(free) char *target = git_link_target(path, "");

    return target ? path_tidy(target) : NULL;
}

/* git inside would take a worktree that it cannot see for one that is gone, and prune it. */
static bool is_foreign(const char *git_folder)
{
    AUTO(free) char *file = worktree_file(git_folder);

    if (!file || plan_reach(file) == REACH_WRITE ||
        (plan.git_folder && strcmp(git_folder, plan.git_folder) == 0))
        return false;
    return !worktree_is_runs(git_folder) || type_of(AT_FDCWD, file);
}

static bool has_objects(int cover, struct slice folder)
{
    AUTO(free) char *objects = xasprintf("%.*s/objects", SLICE_ARG(folder));
    AUTO(free) char *deeper = path_join(objects, "objects");

    return type_of(cover, objects) == S_IFDIR && type_of(cover, deeper) != S_IFDIR;
}

static bool is_gits_subfolder(const char *rest)
{
    static const char *const names[] = {
        "objects",      "refs",         "logs",    "reftable", "hooks",
        "info",         "lfs",          "modules", "branches", "worktrees",
        "rebase-merge", "rebase-apply", "remotes", "rr-cache", "sequencer",
    };

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (slice_equal_nocase((struct slice){rest, strcspn(rest, "/")}, slice_of(names[i])))
            return true;
    return false;
}

/* A submodule's name may hold slashes. It ends at the first folder with objects, which a run can
 * make nowhere else; or, in one that is being made, before the first of git's own names. */
static const char *submodule_end(const struct place *place, const char *name, bool folder)
{
    const char *end;

    for (end = name; *end;) {
        end = strchrnul(end + 1, '/');
        if (has_objects(place->cover->fd, (struct slice){place->inner, end - place->inner}))
            return end;
    }
    for (end = strchrnul(name, '/'); *end && !is_gits_subfolder(end + 1);) {
        const char *next = strchrnul(end + 1, '/');

        if (!*next && !folder)
            break;
        end = next;
    }
    return end;
}

/* Gives the part of the path that lies within its innermost git folder. */
static const char *enter_innermost(const struct place *place, bool folder, bool *linked)
{
    for (const char *rest = place->inner;; rest += *rest == '/') {
        if (slice_starts_with(slice_of(rest), SLICE("worktrees/"))) {
            rest = strchrnul(rest + strlen("worktrees/"), '/');
            *linked = true;
        } else if (slice_starts_with(slice_of(rest), SLICE("modules/"))) {
            rest = submodule_end(place, rest + strlen("modules/"), folder);
            *linked = false;
        } else {
            return rest;
        }
    }
}

static size_t depth_of(const char *path)
{
    size_t depth = 1;

    while ((path = strchr(path, '/')))
        path++, depth++;
    return depth;
}

/* Any name may be a branch's, so a run could write a configuration and hooks among the refs. It
 * must not be able to make a git folder around them. */
static bool could_make_git_folder(const char *rest, const struct row *row, bool folder)
{
    struct slice name, left = slice_of(rest);

    for (size_t depth = 1; left.len; depth++) {
        bool is_folder = slice_cut(left, '/', &name, &left) || folder;

        if (depth > depth_of(row->pattern) &&
            (slice_equal_nocase(name, SLICE("commondir")) ||
             slice_equal_nocase(name, SLICE(".git")) ||
             (is_folder && slice_equal_nocase(name, SLICE("objects")))))
            return true;
    }
    return false;
}

static enum treatment treatment_by_row(struct place *place, const char *rest, bool folder)
{
    struct row *row = list_find_path(git_file_rows, rest);
    bool exact = row && depth_of(rest) == depth_of(row->pattern);

    switch (row ? row->kind : ROW_HELD) {
    case ROW_OPEN:
        place->fixed |= could_make_git_folder(rest, row, folder);
        return AS_DATA;
    case ROW_FOLDER:
        return exact && folder ? AS_DATA : AS_HELD;
    case ROW_CHECKED:
        place->row = row;
        return exact && !folder ? AS_CHECKED : AS_HELD;
    case ROW_INDEX:
        place->is_index = exact && !folder;
        return place->is_index ? AS_DATA : AS_HELD;
    case ROW_CONFIG:
        return exact && !folder ? AS_CONFIG : AS_HELD;
    case ROW_PRIVATE:
        return AS_PRIVATE;
    default:
        return AS_HELD;
    }
}

/* From a linked worktree, the files at the top are those of the main one. */
static bool is_main_worktrees(const struct place *place)
{
    AUTO(free) char *worktrees = path_join(place->cover->path, "worktrees");
    AUTO(free) char *top = path_parent(place->cover->path);

    return (strcmp(place->inner, "HEAD") == 0 || strcmp(place->inner, "index") == 0) &&
           plan.git_folder && path_within(plan.git_folder, worktrees) &&
           plan_reach(top) != REACH_WRITE;
}

void git_classify(struct place *place, bool folder)
{
    bool linked = false;
    const char *rest = enter_innermost(place, folder, &linked);
    AUTO(free) char *own = xstrndup(place->path, strlen(place->path) - strlen(rest) - !!*rest);
    bool is_lock = !folder && slice_ends_with(slice_of(rest), SLICE(".lock"));
    AUTO(free) char *name = xstrndup(rest, strlen(rest) - (is_lock ? strlen(".lock") : 0));

    place->is_git_folder = !*rest;
    if (place->is_git_folder)
        place->treatment = folder ? AS_DATA : AS_HELD;
    else
        place->treatment = treatment_by_row(place, name, folder);
    if ((is_lock && place->treatment != AS_DATA) || strcmp(rest, RUNS_MARK) == 0)
        place->treatment = AS_PRIVATE;

    /* The user's git renames whatever has that name, so the run's words must never be in it. */
    if (is_lock && place->is_index) {
        place->treatment = AS_HELD;
        place->is_index = false;
        place->is_index_lock = true;
    }

    /* `git gc` locks and trims the logs of every worktree. */
    if (linked)
        place->fixed |= !is_lock && !path_within(rest, "logs") && is_foreign(own);
    else
        place->fixed |= strcasecmp(rest, "commondir") == 0 || strcasecmp(rest, "gitdir") == 0 ||
                        is_main_worktrees(place);
}

static bool is_worktrees(const struct place *place, const char *name)
{
    return strstr(place->inner, "worktrees/") && strcasecmp(path_name(place->inner), name) == 0;
}

static bool show_excluded(const struct place *place, const char *info, git_excluder *exclude,
                          struct buffer *text)
{
    AUTO(free) char *git_folder = path_parent(info);
    AUTO(buffer_release) struct buffer secrets = {0};

    exclude(git_folder, &secrets);
    if (buffer_len(&secrets) == 0)
        return false;
    beneath_read(place->cover->fd, place->inner, text);
    buffer_append(text, buffer_slice(&secrets));
    return true;
}

bool git_show(const struct place *place, git_excluder *exclude, struct buffer *text)
{
    AUTO(free) char *git_folder = path_parent(place->path);

    if (slice_ends_with(slice_of(place->path), SLICE("/info/exclude")))
        return show_excluded(place, git_folder, exclude, text);
    if (is_worktrees(place, "locked") && is_foreign(git_folder)) {
        buffer_printf(text, "outside this sandbox\n");
        return true;
    }

    AUTO(free) char *file = is_worktrees(place, "gitdir") ? worktree_file(git_folder) : NULL;
    AUTO(free) char *inside = file && plan_is_home(file) ? plan_to_inside(file) : NULL;
    if (inside)
        buffer_printf(text, "%s\n", inside);
    return inside != NULL;
}

/* Whoever puts a worktree in /tmp knows that it will go, but `../task` may land there unnoticed. */
static bool is_meant_to_vanish(const char *file)
{
    AUTO(free) char *worktree = path_parent(file), *folder = path_parent(worktree);

    return (path_within(folder, "/tmp") || path_within(folder, "/var/tmp")) &&
           !path_within(plan.top, folder);
}

/* The host's git must find the worktree where it really is, or it would prune it. */
static int publish_worktree(const struct place *place, struct slice text)
{
    AUTO(free) char *git_folder = path_parent(place->path);
    AUTO(free) char *spelled = git_link_parse(git_folder, text, ""), *inside = path_tidy(spelled);
    AUTO(free) char *file = plan_to_host(inside);
    AUTO(free) char *line = xasprintf("%s\n", file ?: inside);
    AUTO(free) char *mark = path_join(git_folder, RUNS_MARK);

    if (!file && !is_meant_to_vanish(inside)) {
        AUTO(free) char *worktree = path_parent(inside);

        note_disarmed(worktree, "a worktree that would not have outlasted the run", NULL);
        return -EROFS;
    }
    if (!type_of(place->cover->fd, place->inner))
        beneath_write(AT_FDCWD, mark, SLICE(""), 0644);
    return beneath_write(place->cover->fd, place->inner, slice_of(line), 0644);
}

int git_read_index(int fd, const char *path, struct buffer *text)
{
    AUTO(free) char *git_folder = path_parent(path);

    return file_read_fd(fd, INDEX_LIMIT, text)
               ?: index_check(buffer_slice(text), git_hash_size(git_folder));
}

int git_publish(const struct place *place, struct slice text)
{
    if (!row_accepts(place->row, text))
        return -EPERM;
    if (text.len && is_worktrees(place, "gitdir"))
        return publish_worktree(place, text);
    return beneath_write(place->cover->fd, place->inner, text, 0644);
}
