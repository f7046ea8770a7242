/* The stager holds a lock on the folder until it unstages or ends. That is how a sweep tells a slow
 * start from one that was killed. */
#include "cli/vault/stage.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "common/base/cursor.h"
#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/file.h"

#define FOLDER_PREFIX KEY_STAGING_FOLDER "/start-"
#define ABANDONED_AFTER_SECONDS (10 * 60)

static struct hashmap held_locks; /* A folder's path, to the DIR that holds its lock. */

/* The folder belongs to the receiver, who may have put a link to another file in it. */
static void empty_file(int folder, const char *name)
{
    AUTO(close) int fd = openat(folder, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_nlink == 1)
        (void)!ftruncate(fd, 0);
}

static int remove_staged(const char *folder)
{
    AUTO(closedir) DIR *lock = hashmap_remove(&held_locks, slice_of(folder));
    AUTO(closedir) DIR *files = opendir(folder);

    for (const struct dirent *each; files && (each = readdir(files));)
        if (each->d_type == DT_REG)
            empty_file(dirfd(files), each->d_name);
    return folder_remove(folder);
}

static bool is_abandoned(const char *folder)
{
    AUTO(close) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 &&
           time(NULL) - status.st_mtime > ABANDONED_AFTER_SECONDS &&
           flock(fd, LOCK_EX | LOCK_NB) == 0;
}

void key_sweep(void)
{
    AUTO(closedir) DIR *all = opendir(KEY_STAGING_FOLDER);

    for (const struct dirent *each; all && (each = readdir(all));) {
        AUTO(free) char *folder = xasprintf(KEY_STAGING_FOLDER "/%s", each->d_name);

        if (slice_starts_with(slice_of(folder), SLICE(FOLDER_PREFIX)) && is_abandoned(folder))
            remove_staged(folder);
    }
}

static int fill(const char *folder, const char *path, struct slice key, uid_t owner)
{
    DIR *lock = opendir(folder);

    if (!lock)
        return -errno;
    hashmap_put(&held_locks, slice_of(folder), lock);

    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || flock(dirfd(lock), LOCK_SH) < 0 || fchmod(fd, 0600) < 0)
        return -errno;

    int r = file_write_all(fd, key);
    if (r == 0 && (fchown(fd, owner, -1) < 0 || fchown(dirfd(lock), owner, -1) < 0))
        return -errno;
    return r;
}

int key_stage(const char *name, struct slice key, uid_t owner, char **path, struct error *error)
{
    char folder[] = FOLDER_PREFIX "XXXXXX";

    if (!*name || strchr(name, '/'))
        return error_set(error, EINVAL, "'%s' cannot name a key file", name);

    key_sweep();
    int r = folder_make(KEY_STAGING_FOLDER, 0711);
    if (r < 0 || !mkdtemp(folder))
        return error_set(error, r < 0 ? -r : errno, "cannot make a folder in %s: %m",
                         KEY_STAGING_FOLDER);

    AUTO(free) char *file = xasprintf("%s/%s", folder, name);
    r = fill(folder, file, key, owner);
    if (r < 0) {
        remove_staged(folder);
        return error_set(error, -r, "cannot stage the key %s for uid %u: %m", name, owner);
    }
    *path = TAKE_PTR(file);
    return 0;
}

int key_unstage(const char *path)
{
    struct cursor cursor = cursor_of(slice_of(path));
    struct slice suffix, name;

    if (!cursor_accept(&cursor, SLICE(FOLDER_PREFIX)) ||
        !slice_cut(cursor.rest, '/', &suffix, &name) || memchr(name.ptr, '/', name.len))
        return -EINVAL;

    AUTO(free) char *folder = xasprintf(FOLDER_PREFIX "%.*s", SLICE_ARG(suffix));
    return remove_staged(folder);
}
