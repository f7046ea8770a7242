#include "common/files/beneath.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/files/path.h"

int beneath_open(int folder, const char *path, int flags, mode_t mode)
{
    struct open_how how = {
        .flags = flags | O_NOFOLLOW | O_CLOEXEC | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY),
        .mode = flags & O_CREAT ? mode & ACCESSPERMS : 0,
        .resolve = RESOLVE_NO_SYMLINKS,
    };
    int fd;

    if (folder < 0 && folder != AT_FDCWD)
        return folder;
    if (*path)
        fd = syscall(SYS_openat2, folder, path, &how, sizeof(how));
    else if (flags & O_PATH)
        fd = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    else
        fd = open(fd_path(folder).text, (int)how.flags & ~O_NOFOLLOW, mode);
    return fd < 0 ? -errno : fd;
}

int beneath_stat(int folder, const char *path, struct stat *status)
{
    AUTO(close) int fd = beneath_open(folder, path, O_PATH, 0);

    *status = (struct stat){0};
    return fd < 0 ? fd : fstat(fd, status) < 0 ? -errno : 0;
}

int beneath_open_parent(int folder, const char *path)
{
    AUTO(free) char *parent = path_parent(path);

    return beneath_open(folder, parent, O_PATH | O_DIRECTORY, 0);
}

int beneath_make_parent(int folder, const char *path, mode_t mode)
{
    AUTO(free) char *parent = path_parent(path);
    int fd = beneath_open_parent(folder, path);

    if (fd != -ENOENT || !*parent)
        return fd;

    AUTO(close) int above = beneath_make_parent(folder, parent, mode);
    if (above < 0)
        return above;
    if (mkdirat(above, path_name(parent), mode) < 0 && errno != EEXIST)
        return -errno;
    return beneath_open(above, path_name(parent), O_PATH | O_DIRECTORY, 0);
}

int beneath_read(int folder, const char *path, struct buffer *text)
{
    AUTO(close) int fd = beneath_open(folder, path, O_RDONLY, 0);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    return S_ISREG(status.st_mode) ? file_read_fd(fd, TEXT_LIMIT, text) : -EINVAL;
}

char *unused_name(void)
{
    uint64_t random = 0;

    if (getrandom(&random, sizeof(random), 0) < 0)
        abort();
    return xasprintf(".tower-%016" PRIx64, random);
}

static int put_in_place(int parent, const char *temporary, const char *path, int status)
{
    if (status == 0 && renameat(parent, temporary, parent, path_name(path)) < 0)
        status = -errno;
    if (status < 0)
        unlinkat(parent, temporary, 0);
    return status;
}

int beneath_copy(int source, int folder, const char *path, mode_t mode)
{
    AUTO(close) int parent = beneath_make_parent(folder, path, 0755);
    AUTO(free) char *temporary = unused_name();
    AUTO(close) int copy = beneath_open(parent, temporary, O_WRONLY | O_CREAT | O_EXCL, 0600);
    off_t offset = 0;
    ssize_t count;

    if (copy < 0)
        return copy;
    while ((count = sendfile(copy, source, &offset, INT_MAX)) > 0)
        continue;
    return put_in_place(parent, temporary, path,
                        count < 0 || fchmod(copy, mode & ACCESSPERMS) < 0 ? -errno : 0);
}

int beneath_write(int folder, const char *path, struct slice text, mode_t mode)
{
    AUTO(close) int source = file_in_memory("text", text);

    return source < 0 ? source : beneath_copy(source, folder, path, mode);
}

int beneath_link(const char *target, int folder, const char *path)
{
    AUTO(close) int parent = beneath_make_parent(folder, path, 0755);
    AUTO(free) char *temporary = unused_name();

    if (parent < 0)
        return parent;
    return put_in_place(parent, temporary, path,
                        symlinkat(target, parent, temporary) < 0 ? -errno : 0);
}

int beneath_remove(int folder, const char *path)
{
    AUTO(close) int parent = beneath_open_parent(folder, path);
    const char *name = path_name(path);

    if (parent < 0)
        return parent;
    if (unlinkat(parent, name, 0) == 0)
        return 0;

    AUTO(closedir) DIR *listing = errno == EISDIR ? beneath_list(parent, name) : NULL;
    if (!listing)
        return -errno;
    for (const struct dirent *entry; (entry = listing_next(listing));)
        beneath_remove(dirfd(listing), entry->d_name);
    return unlinkat(parent, name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

DIR *beneath_list(int folder, const char *path)
{
    int fd = beneath_open(folder, path, O_RDONLY | O_DIRECTORY, 0);

    if (fd >= 0)
        return fdopendir(fd);
    errno = -fd;
    return NULL;
}

const struct dirent *listing_next(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry;
    return NULL;
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

static char *read_link(int folder, const char *path)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(folder, path, target, sizeof(target));

    return len < 0 ? NULL : xstrndup(target, len);
}

char *fd_link_target(int fd)
{
    return read_link(fd, "");
}

char *fd_current_path(int fd)
{
    return read_link(AT_FDCWD, fd_path(fd).text);
}

void fd_allow_owner(int fd, mode_t rights)
{
    struct stat status;

    if (fstat(fd, &status) == 0 && (status.st_mode & rights) != rights)
        chmod(fd_path(fd).text, (status.st_mode & ALLPERMS) | rights);
}

/* No lease is given on such a file. */
bool fd_has_writer(int fd)
{
    bool is_refused = fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;

    fcntl(fd, F_SETLEASE, F_UNLCK);
    return is_refused;
}
