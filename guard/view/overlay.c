#include "guard/view/overlay.h"

#include <stdio.h>

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/files/path.h"
#include "guard/base/lists.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/cover/aside.h"
#include "guard/git/config_view.h"
#include "guard/git/layout.h"
#include "guard/held/secrets.h"
#include "guard/view/classify.h"

#define OPEN_FLAGS (O_ACCMODE | O_APPEND | O_CREAT | O_EXCL | O_TRUNC)

enum side { SIDE_NONE, SIDE_HOST, SIDE_TEXT, SIDE_ASIDE };

struct found_file {
    enum side side;
    struct stat status;
    struct buffer text;
};

static void auto_found_release(struct found_file *found)
{
    buffer_release(&found->text);
}

static struct hashmap removed; /* From a path to the version that the run has removed. */
static struct hashmap written; /* From a path to the words for the report. */

static int errno_of(int result)
{
    return result < 0 ? -errno : 0;
}

static bool find_on_host(const struct place *place, struct stat *status)
{
    AUTO(close) int fd = beneath_open(place->cover->fd, place->inner, O_PATH, 0);

    return place->treatment != AS_PRIVATE && fd >= 0 && fstat(fd, status) == 0 &&
           !(S_ISLNK(status->st_mode) && aside_is_link(fd));
}

static bool has_text(const struct place *place, struct found_file *found)
{
    bool on_host = found->side == SIDE_HOST;

    if (on_host && !S_ISREG(found->status.st_mode))
        return false;
    if (plan_reach(place->path) == REACH_NONE)
        return !place->cover->is_folder;
    if (place->treatment == AS_CONFIG)
        return config_show(place, &found->text, &found->status.st_mode);
    if (place->cover->kind == COVER_GIT && git_show(place, secrets_exclude, &found->text))
        return true;
    /* A mounted file cannot be absent. */
    return on_host ? secret_show(place->path, &found->text) : !place->cover->is_folder;
}

/* What the run would see if it had no version of its own. */
static struct found_file find_under(const struct place *place)
{
    const struct stat *gone = hashmap_get(&removed, slice_of(place->path));
    struct found_file found = {SIDE_HOST};

    if (!find_on_host(place, &found.status)) {
        found.side = SIDE_NONE;
        found.status = (struct stat){.st_mode = S_IFREG | 0644, .st_nlink = 1, .st_ino = 1};
        found.status.st_uid = geteuid();
        found.status.st_gid = getegid();
    }
    if (place->hidden || (gone && same_version(gone, &found.status))) {
        found.side = SIDE_NONE;
    } else if (has_text(place, &found)) {
        found.side = SIDE_TEXT;
        found.status.st_size = buffer_len(&found.text);
    }
    return found;
}

static struct found_file find(const struct place *place)
{
    struct found_file found = find_under(place);
    struct stat own;

    if (place->hidden || place_is_hosts(place) ||
        beneath_stat(aside_folder(false), place->stored, &own) < 0)
        return found;
    if (found.side == SIDE_NONE || (!S_ISDIR(own.st_mode) && !S_ISDIR(found.status.st_mode) &&
                                    time_compare(own.st_ctim, found.status.st_ctim) >= 0)) {
        found.side = SIDE_ASIDE;
        found.status = own;
    }
    return found;
}

static int open_found(const struct place *place, const struct found_file *found, int flags)
{
    switch (found->side) {
    case SIDE_HOST:
        return beneath_open(place->cover->fd, place->inner, flags, 0);
    case SIDE_ASIDE:
        return beneath_open(aside_folder(false), place->stored, flags, 0);
    case SIDE_TEXT:
        return file_in_memory("text", buffer_slice(&found->text));
    default:
        return -ENOENT;
    }
}

int overlay_stat(const struct place *place, struct stat *status, bool *is_text)
{
    AUTO(found_release) struct found_file found = find(place);

    *status = found.status;
    if (is_text)
        *is_text = found.side == SIDE_TEXT;
    return found.side == SIDE_NONE ? -ENOENT : 0;
}

char *overlay_read_link(const struct place *place)
{
    AUTO(found_release) struct found_file found = find(place);
    AUTO(close) int link = open_found(place, &found, O_PATH);

    return fd_link_target(link);
}

static const char *words_for(const struct place *place)
{
    if (secret_is_known(place->path))
        return "a change to a hidden file";
    return place->cover->kind == COVER_GIT ? "a file that git could obey"
                                           : "a file that runs by itself";
}

/* The folder in which the run's writes to the place land, under the name that it gives. */
static int open_destination(const struct place *place, const char **name)
{
    if (place->fixed)
        return -EROFS;
    free(hashmap_remove(&removed, slice_of(place->path)));
    *name = path_name(place_is_hosts(place) ? place->inner : place->stored);
    if (place_is_hosts(place))
        return beneath_make_parent(place->cover->fd, place->inner, 0755);
    if (place->cover->kind != COVER_ASIDE)
        hashmap_put(&written, slice_of(place->path), (void *)words_for(place));
    return beneath_make_parent(aside_folder(true), place->stored, 0755);
}

static mode_t mode_at(const struct place *place, mode_t mode)
{
    return place->treatment == AS_DATA ? mode & DEFFILEMODE : mode;
}

static int copy_to(const struct place *to, const struct place *from, const struct found_file *found)
{
    AUTO(close) int source = open_found(from, found, O_RDONLY);
    const char *name;

    if (source < 0 || !S_ISREG(found->status.st_mode))
        return source < 0 ? source : -EXDEV;
    AUTO(close) int folder = open_destination(to, &name);
    return folder < 0 ? folder
                      : beneath_copy(source, folder, name, mode_at(to, found->status.st_mode));
}

/* Gives the run a version of its own, if it needs one and has none. */
static int copy_aside(const struct place *place, const struct found_file *found)
{
    bool is_needed = !place_is_hosts(place) && found->side != SIDE_ASIDE;

    if (found->side == SIDE_NONE || !is_needed)
        return 0;
    return S_ISDIR(found->status.st_mode) ? -EPERM : copy_to(place, place, found);
}

static int lock_on_host(const struct place *place)
{
    AUTO(close)
    int lock = beneath_open(place->cover->fd, place->inner, O_WRONLY | O_CREAT | O_EXCL, 0644);

    return lock < 0 ? lock : 0;
}

int overlay_open(const struct place *place, int flags, mode_t mode)
{
    AUTO(found_release) struct found_file found = find(place);
    const char *name;

    flags &= OPEN_FLAGS;
    if (flags == O_RDONLY || (found.side == SIDE_NONE && !(flags & O_CREAT)))
        return open_found(place, &found, flags);
    if (found.side != SIDE_NONE && (flags & O_EXCL))
        return -EEXIST;
    if (place->fixed || place->is_index)
        return place->fixed ? -EROFS : -EPERM;

    int status = place->is_index_lock && found.side == SIDE_NONE ? lock_on_host(place)
                                                                 : copy_aside(place, &found);
    AUTO(close) int folder = status < 0 ? status : open_destination(place, &name);
    return folder < 0 ? folder : beneath_open(folder, name, flags, mode_at(place, mode));
}

int overlay_open_to_change(const struct place *place)
{
    AUTO(found_release) struct found_file found = find(place);
    int status = place->fixed ? -EROFS : copy_aside(place, &found);

    if (status < 0)
        return status;
    found.side = place_is_hosts(place) ? SIDE_HOST : SIDE_ASIDE;
    return open_found(place, &found, O_PATH);
}

int overlay_publish(const struct place *place)
{
    AUTO(buffer_release) struct buffer text = {0};

    if (place->treatment != AS_CHECKED && place->treatment != AS_CONFIG)
        return 0;

    int status = beneath_read(aside_folder(false), place->stored, &text);
    if (status < 0)
        return status == -ENOENT ? 0 : status;
    if (place->treatment == AS_CONFIG)
        return config_publish(place, buffer_slice(&text));
    status = git_publish(place, buffer_slice(&text));
    return status == -EPERM ? 0 : status;
}

static bool is_redundant(const struct place *place)
{
    AUTO(buffer_release) struct buffer own = {0};
    struct stat status;

    if (beneath_stat(aside_folder(false), place->stored, &status) < 0 ||
        beneath_read(aside_folder(false), place->stored, &own) < 0)
        return false;
    if (place->treatment == AS_CHECKED)
        return row_accepts(place->row, buffer_slice(&own));

    AUTO(found_release) struct found_file under = find_under(place);
    return under.side != SIDE_NONE && !((status.st_mode ^ under.status.st_mode) & S_IXUSR) &&
           (under.side == SIDE_TEXT ||
            beneath_read(place->cover->fd, place->inner, &under.text) == 0) &&
           slice_equal(buffer_slice(&own), buffer_slice(&under.text));
}

void overlay_tidy(const struct place *place)
{
    if (!place_is_hosts(place) && !place->is_index_lock &&
        (place->treatment == AS_CONFIG || is_redundant(place)))
        beneath_remove(aside_folder(false), place->stored);
}

int overlay_make_folder(const struct place *place, mode_t mode)
{
    AUTO(found_release) struct found_file found = find(place);
    const char *name;
    bool is_free = found.side == SIDE_NONE && !place->is_lone;
    AUTO(close) int folder = is_free ? open_destination(place, &name) : -EEXIST;

    /* One that the run has removed may still be there on the host. */
    return folder < 0 ? folder : mkdirat(folder, name, mode) < 0 && errno != EEXIST ? -errno : 0;
}

int overlay_make_link(const struct place *place, const char *target)
{
    bool may = place->treatment != AS_DATA && place->treatment != AS_CHECKED &&
               place->treatment != AS_CONFIG && !place->is_lone;
    const char *name;
    AUTO(close) int folder = may ? open_destination(place, &name) : -EPERM;

    return folder < 0 ? folder : errno_of(symlinkat(target, folder, name));
}

static void remove_from_view(const struct place *place)
{
    struct stat *version = NEW(struct stat);

    if (find_on_host(place, version))
        version = hashmap_put(&removed, slice_of(place->path), version);
    free(version);
}

static int remove_on_host(const struct place *place, bool is_folder)
{
    AUTO(close) int parent = beneath_open_parent(place->cover->fd, place->inner);
    const char *name = path_name(place->inner);

    if (parent < 0)
        return parent;
    /* Its configuration and hooks go with a submodule or a worktree, but never alone. */
    if (place->is_git_folder)
        return beneath_remove(parent, name);
    return errno_of(unlinkat(parent, name, is_folder ? AT_REMOVEDIR : 0));
}

int overlay_remove(const struct place *place)
{
    AUTO(found_release) struct found_file found = find(place);
    bool is_folder = S_ISDIR(found.status.st_mode);

    if (found.side == SIDE_NONE || place->fixed)
        return place->fixed ? -EROFS : -ENOENT;
    if (is_folder && (plan_has_share_in(place->path) || overlay_list(place, NULL, NULL) != 0))
        return -ENOTEMPTY;

    if (place_is_hosts(place) || place->treatment == AS_CHECKED || place->is_index_lock) {
        int status = remove_on_host(place, is_folder);

        if (status < 0 && status != -ENOENT &&
            (status != -ENOTEMPTY || place->treatment == AS_OPEN))
            return status;
    }
    beneath_remove(aside_folder(false), place->stored);
    remove_from_view(place);
    return 0;
}

static int move(int folder, const char *path, const struct place *to, unsigned flags)
{
    AUTO(close) int source = beneath_open_parent(folder, path);
    const char *name;
    AUTO(close) int destination = source < 0 ? source : open_destination(to, &name);

    return destination < 0 ? destination
                           : errno_of(renameat2(source, path_name(path), destination, name, flags));
}

/* A copy, which no open file of the run's can change. git compares its time with those of files. */
static int replace_index(const struct place *to, const struct place *from,
                         const struct found_file *found)
{
    AUTO(close) int source = open_found(from, found, O_RDONLY);
    AUTO(buffer_release) struct buffer text = {0};
    const struct timespec times[] = {found->status.st_atim, found->status.st_mtim};
    const char *name;
    AUTO(close) int folder = source < 0 ? source : open_destination(to, &name);

    if (folder < 0)
        return folder;
    if (git_read_index(source, to->path, &text) < 0) {
        note_disarmed(to->path, "an index that is damaged, or leads out of the work tree", NULL);
        return -EPERM;
    }
    return beneath_write(folder, name, buffer_slice(&text), mode_at(to, found->status.st_mode))
               ?: errno_of(utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW));
}

/* What lies in a folder has treatments of its own. On EXDEV, `mv` copies it name by name. */
int overlay_rename(const struct place *from, const struct place *to, unsigned flags)
{
    AUTO(found_release) struct found_file found = find(from), replaced = find(to);
    bool is_file = S_ISREG(found.status.st_mode);

    if (found.side == SIDE_NONE || from->fixed)
        return from->fixed ? -EROFS : -ENOENT;
    if (flags && (flags != RENAME_NOREPLACE || replaced.side != SIDE_NONE))
        return flags == RENAME_NOREPLACE ? -EEXIST : -EINVAL;
    if (to->is_index)
        return is_file ? replace_index(to, from, &found) ?: overlay_remove(from) : -EPERM;
    if (from->treatment == to->treatment && place_is_hosts(to) &&
        (is_file || (to->treatment == AS_OPEN && !plan_has_share_in(from->path))))
        return move(from->cover->fd, from->inner, to, flags);

    if (found.side == SIDE_ASIDE && !place_is_hosts(to) && from->treatment != AS_CHECKED &&
        !from->is_index_lock &&
        (is_file || (S_ISLNK(found.status.st_mode) && to->treatment == AS_HELD))) {
        int status = move(aside_folder(false), from->stored, to, 0);

        if (status == 0)
            remove_from_view(from);
        return status;
    }
    return is_file ? copy_to(to, from, &found) ?: overlay_remove(from) : -EXDEV;
}

int overlay_list(const struct place *place, entry_visitor *visit, void *context)
{
    AUTO(closedir)
    DIR *hosts =
        place->treatment == AS_PRIVATE ? NULL : beneath_list(place->cover->fd, place->inner);
    AUTO(closedir) DIR *own = beneath_list(aside_folder(false), place->stored);
    struct hashmap names = {0};
    struct hashmap_walk walk = {0};
    int count = 0;

    for (const struct dirent *entry; (entry = listing_next(hosts));)
        hashmap_put(&names, slice_of(entry->d_name), &names);
    for (const struct dirent *entry; (entry = listing_next(own));)
        hashmap_put(&names, slice_of(aside_entry_name(entry->d_name)), &names);

    for (const struct hashmap_entry *name; (name = hashmap_next(&names, &walk));) {
        AUTO(free) char *inner = path_join(place->inner, name->key);
        AUTO(place_release) struct place entry = place_at(place->cover, inner, 0);
        struct stat status;

        if (overlay_stat(&entry, &status, NULL) < 0)
            continue;
        count++;
        if (visit)
            visit(name->key, &status, context);
    }
    hashmap_clear(&names, NULL);
    return count;
}

void overlay_report(void)
{
    struct hashmap_walk writes = {0}, removals = {0};
    struct stat status;

    for (const struct hashmap_entry *entry; (entry = hashmap_next(&written, &writes));) {
        AUTO(free) char *stored = aside_name(entry->key);

        if (beneath_stat(aside_folder(false), stored, &status) < 0 || S_ISDIR(status.st_mode))
            continue;
        if (slice_ends_with(slice_of(stored), SLICE(".lock")) && strstr(stored, ".git/"))
            beneath_remove(aside_folder(false), stored);
        else
            aside_note(entry->key, entry->key, entry->value);
    }
    for (const struct hashmap_entry *entry; (entry = hashmap_next(&removed, &removals));)
        if (lstat(entry->key, &status) == 0 && !S_ISDIR(status.st_mode) &&
            same_version(entry->value, &status))
            note_disarmed(entry->key, "its removal", NULL);
}
