#include "agent/host/process.h"

#include <dirent.h>
#include <limits.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "common/memory.h"
#include "common/text.h"

DEFINE_AUTO(DIR *, closedir)

static bool is_socket(const struct stat *found, uint64_t inode)
{
    return S_ISSOCK(found->st_mode) && found->st_ino == inode;
}

int process_copy_socket(int pidfd, pid_t pid, uint64_t inode)
{
    AUTO(free) char *path = xasprintf("/proc/%d/fd", pid);
    AUTO(closedir) DIR *folder = opendir(path);
    struct stat found;
    uint64_t number;

    if (!folder)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (text_parse_uint(slice_of(entry->d_name), INT_MAX, &number) < 0 ||
            fstatat(dirfd(folder), entry->d_name, &found, 0) < 0 || !is_socket(&found, inode))
            continue;

        AUTO(close) int copy = pidfd_getfd(pidfd, (int)number, 0);
        if (copy >= 0 && fstat(copy, &found) == 0 && is_socket(&found, inode))
            return TAKE_FD(copy);
    }
    return -ENOENT;
}
