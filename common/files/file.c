#include "common/files/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/memory.h"

#define READ_STEP 4096

int file_read_fd(int fd, size_t limit, struct buffer *out)
{
    for (size_t total = 0; total <= limit;) {
        size_t step = total > READ_STEP ? total : READ_STEP;
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, step), step));

        if (got <= 0)
            return got < 0 ? -errno : 0;
        buffer_commit(out, got);
        total += got;
    }
    return -EFBIG;
}

int file_read(const char *path, size_t limit, struct buffer *out)
{
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? -errno : file_read_fd(fd, limit, out);
}

int file_write_all(int fd, struct slice bytes)
{
    while (bytes.len > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.ptr, bytes.len));

        if (written < 0)
            return -errno;
        bytes = slice_skip(bytes, written);
    }
    return 0;
}

int file_write_at(int dir_fd, const char *name, const char *text)
{
    AUTO(close) int fd = openat(dir_fd, name, O_WRONLY | O_CLOEXEC);

    return fd < 0 ? -errno : file_write_all(fd, slice_of(text));
}

int file_sync_name(const char *path)
{
    AUTO(free) char *copy = xstrdup(path);
    AUTO(close) int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

int file_stage(const char *path, struct slice bytes, mode_t mode, char **staged)
{
    AUTO(free) char *temporary = xasprintf("%s.XXXXXX", path);
    AUTO(close) int fd = mkostemp(temporary, O_CLOEXEC);

    if (fd < 0)
        return -errno;

    int r = file_write_all(fd, bytes);
    if (r == 0 && (fchmod(fd, mode) < 0 || fsync(fd) < 0))
        r = -errno;
    if (r < 0)
        unlink(temporary);
    else
        *staged = TAKE_PTR(temporary);
    return r;
}

static int write_and_rename(const char *path, struct slice bytes, mode_t mode, unsigned flags)
{
    AUTO(free) char *staged = NULL;
    int r = file_stage(path, bytes, mode, &staged);

    if (!staged)
        return r;
    if (renameat2(AT_FDCWD, staged, AT_FDCWD, path, flags) == 0)
        return file_sync_name(path);
    r = -errno;
    unlink(staged);
    return r;
}

int file_replace(const char *path, struct slice bytes, mode_t mode)
{
    return write_and_rename(path, bytes, mode, 0);
}

int file_update(const char *path, struct slice bytes, mode_t mode)
{
    AUTO(buffer_release) struct buffer present = {0};

    if (file_read(path, bytes.len, &present) == 0 && slice_equal(buffer_slice(&present), bytes))
        return 0;
    return file_replace(path, bytes, mode);
}

int file_create(const char *path, struct slice bytes, mode_t mode)
{
    return write_and_rename(path, bytes, mode, RENAME_NOREPLACE);
}

int file_in_memory(const char *label, struct slice bytes)
{
    AUTO(close) int fd = memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int r = fd < 0 ? -errno : file_write_all(fd, bytes);

    if (r == 0 && (lseek(fd, 0, SEEK_SET) < 0 ||
                   fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0))
        r = -errno;
    return r < 0 ? r : TAKE_FD(fd);
}

static int make_one(const char *path, mode_t mode)
{
    struct stat found;

    if (stat(path, &found) == 0)
        return S_ISDIR(found.st_mode) ? 0 : -ENOTDIR;
    if (mkdir(path, mode) < 0)
        return errno == EEXIST ? 0 : -errno;
    return chmod(path, mode) < 0 ? -errno : 0; /* Whatever the umask. */
}

int folder_make(const char *path, mode_t mode)
{
    AUTO(free) char *copy = xstrdup(path);

    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = '\0';
        int r = make_one(copy, 0755);
        if (r < 0)
            return r;
        *slash = '/';
    }
    return make_one(path, mode);
}

int folder_lock(const char *path)
{
    AUTO(close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || flock(fd, LOCK_EX) < 0 ? -errno : TAKE_FD(fd);
}

static int remove_entry(const char *path, const struct stat *found, int type, struct FTW *walk)
{
    (void)found, (void)type, (void)walk;
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

int folder_remove(const char *path)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 && errno != ENOENT)
        return -errno;
    return 0;
}
