#include "guard/cover/lone_files.h"

#include <limits.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/sendfile.h>

#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/path.h"
#include "common/wire/guard_link.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/cover/aside.h"
#include "guard/cover/mounts.h"

struct lone_file {
    const struct guarded_share *share;
    int folder; /* Inside. */
};

static struct lone_file *files;
static size_t file_count;
static int changes = -1;

static int watch(const struct guarded_share *share)
{
    AUTO(free) char *parent = path_parent(share->path), *stored = aside_name(share->path);
    AUTO(close) int in_view = beneath_make_parent(aside_folder(true), stored, 0755);
    AUTO(close) int folder = in_view < 0 ? in_view : mounts_open(parent);

    if (folder < 0)
        return folder;
    if (changes < 0)
        changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (inotify_add_watch(changes, fd_path(folder).text, IN_CLOSE_WRITE | IN_MOVED_TO) < 0)
        return -errno;
    *ARRAY_PUSH(files, file_count) = (struct lone_file){share, TAKE_FD(folder)};
    return 0;
}

int lone_files_watch(struct error *error)
{
    for (const struct guarded_share *share = plan.shares; share < plan.shares + plan.share_count;
         share++) {
        int status = share->is_lone ? watch(share) : 0;

        if (status < 0)
            return error_set(error, -status, "cannot share %s: %m", share->path);
    }
    return 0;
}

int lone_files_descriptor(void)
{
    return changes;
}

static void keep_aside(int source, const char *path, const char *what)
{
    AUTO(free) char *stored = aside_name(path);

    if (beneath_copy(source, aside_folder(true), stored, 0600) == 0)
        aside_note(path, path, what);
    else
        note_disarmed(path, what, NULL);
}

/* In place, so that it needs no right to the folder. Cut last, so that a full disk loses least. */
static bool write_over(const char *path, int source)
{
    AUTO(close) int file = beneath_open(AT_FDCWD, path, O_WRONLY | O_CREAT, 0644);
    off_t offset = 0;
    ssize_t count;

    while ((count = sendfile(file, source, &offset, INT_MAX)) > 0)
        continue;
    return count == 0 && ftruncate(file, offset) == 0;
}

static void save(const struct lone_file *file)
{
    const char *path = file->share->path, *name = path_name(path);
    AUTO(close) int replacement = beneath_open(file->folder, name, O_RDONLY, 0);
    AUTO(free) char *other = unused_name(), *target = xasprintf(ASIDE_INSIDE "%s", path);
    struct stat status;

    if (fstat(replacement, &status) < 0 || !S_ISREG(status.st_mode) || fd_has_writer(replacement))
        return;

    /* By an exchange, since the run may have saved it once more by now. */
    if (symlinkat(target, file->folder, other) == 0 &&
        renameat2(file->folder, other, file->folder, name, RENAME_EXCHANGE) == 0) {
        auto_close(&replacement);
        replacement = beneath_open(file->folder, other, O_RDONLY, 0);
    }
    unlinkat(file->folder, other, 0);
    if (!write_over(path, replacement))
        keep_aside(replacement, path, "a change that could not be saved");
}

void lone_files_save(void)
{
    char events[4096];

    while (read(changes, events, sizeof(events)) > 0)
        continue;
    for (size_t i = 0; i < file_count; i++)
        save(&files[i]);
}

static void keep_leftovers(int folder, const char *path, dev_t device)
{
    AUTO(closedir) DIR *listing = strlen(path) < PATH_MAX ? beneath_list(folder, "") : NULL;

    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO(close) int fd = beneath_open(folder, entry->d_name, O_RDONLY, 0);
        AUTO(free) char *below = path_join(path, entry->d_name);
        struct stat status;

        if (fstat(fd, &status) < 0 || status.st_dev != device)
            continue;
        if (S_ISDIR(status.st_mode))
            keep_leftovers(fd, below, device);
        else if (S_ISREG(status.st_mode) && status.st_size > 0)
            keep_aside(fd, below, "a file outside what is shared");
    }
}

void lone_files_finish(void)
{
    lone_files_save();
    for (const struct lone_file *file = files; file < files + file_count; file++) {
        AUTO(close) int link = beneath_open(file->folder, path_name(file->share->path), O_PATH, 0);
        AUTO(free) char *parent = path_parent(file->share->path);
        AUTO(free) char *in_home = plan_to_host(parent);
        struct stat status;

        if (!aside_is_link(link))
            note_disarmed(file->share->path, "its removal", NULL);
        if (in_home) {
            AUTO(free) char *kept_link = path_join(in_home, path_name(file->share->path));

            aside_unlink(kept_link);
        } else if (file->share->has_own_folder && fstat(file->folder, &status) == 0) {
            keep_leftovers(file->folder, parent, status.st_dev);
        }
    }
}
