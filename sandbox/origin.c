#include "sandbox/origin.h"

#include <fcntl.h>
#include <linux/ioprio.h>
#include <linux/nsfs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/memory.h"
#include "common/files/file.h"

#define LIMIT_NAME_WIDTH 26

static rlim_t limit_of(const char *word)
{
    return strcmp(word, "unlimited") == 0 ? RLIM_INFINITY : strtoull(word, NULL, 10);
}

/* From the table in /proc, since prlimit(2) needs CAP_SYS_RESOURCE, which containers lack. */
static int read_limits(struct caller_origin *origin, int process, pid_t pid)
{
    AUTO(close) int fd = openat(process, "limits", O_RDONLY | O_CLOEXEC);
    AUTO(buffer_release) struct buffer table = {0};
    char soft[24], hard[24];

    if (file_read_fd(fd, BUFSIZ, &table) < 0)
        return -1;

    const char *row = buffer_string(&table);
    for (int each = 0; each < RLIM_NLIMITS; each++) {
        row = strchr(row, '\n');
        if (!row || strlen(++row) < LIMIT_NAME_WIDTH ||
            sscanf(row + LIMIT_NAME_WIDTH, "%23s %23s", soft, hard) != 2)
            return -1;
        origin->limits[each] = (struct rlimit){limit_of(soft), limit_of(hard)};
    }
    origin->nice = getpriority(PRIO_PROCESS, pid);
    origin->io_priority = syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, pid);
    sched_getaffinity(pid, sizeof(origin->cpus), &origin->cpus);
    return 0;
}

/* In a user namespace of their own, a caller could mount anything anywhere. */
static bool is_roots_namespace(int mounts)
{
    AUTO(close) int owner = ioctl(mounts, NS_GET_USERNS);
    struct stat theirs, ours;

    return fstat(owner, &theirs) == 0 && stat("/proc/self/ns/user", &ours) == 0 &&
           theirs.st_ino == ours.st_ino;
}

int origin_read(struct caller_origin *origin, const struct caller *caller, struct error *error)
{
    AUTO(free) char *path = xasprintf("/proc/%d", caller->pid);
    AUTO(close) int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat status;

    *origin = (struct caller_origin){
        .mounts = openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC),
        .network = openat(process, "ns/net", O_RDONLY | O_CLOEXEC),
        .root = openat(process, "root", O_PATH | O_DIRECTORY | O_CLOEXEC),
    };
    /* The owner comes last. It shows that the pid has not passed to somebody else's process, and
     * that the caller has not become a set-user-id program. */
    if (origin->mounts < 0 || origin->root < 0 || origin->network < 0 ||
        read_limits(origin, process, caller->pid) < 0 ||
        fstatat(process, "status", &status, 0) < 0 ||
        (caller->uid != 0 && status.st_uid != caller->uid))
        return error_set(error, ESRCH,
                         "the sandbox service cannot see the process that calls it. Run `tower` on "
                         "the host, and not in a container");
    if (!is_roots_namespace(origin->mounts))
        return error_set_code(error, EPERM, "forbidden",
                              "Tower makes no sandbox from the mounts of a user namespace. Run "
                              "`tower` on the host, and not in a rootless container");
    return 0;
}

int origin_enter(const struct caller_origin *origin)
{
    return setns(origin->mounts, CLONE_NEWNS) < 0 || fchdir(origin->root) < 0 ? -1 : chroot(".");
}

int origin_take_limits(const struct caller_origin *origin)
{
    for (int each = 0; each < RLIM_NLIMITS; each++) {
        struct rlimit wanted = origin->limits[each], own;

        /* A service that may not raise its own limit leaves the run with the lower of the two. */
        if (setrlimit(each, &wanted) == 0)
            continue;
        if (errno != EPERM || getrlimit(each, &own) < 0)
            return -1;
        own.rlim_cur = wanted.rlim_cur < own.rlim_max ? wanted.rlim_cur : own.rlim_max;
        if (setrlimit(each, &own) < 0)
            return -1;
    }
    /* These fail only where the caller had more than the service can give. */
    setpriority(PRIO_PROCESS, 0, origin->nice);
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, origin->io_priority);
    sched_setaffinity(0, sizeof(origin->cpus), &origin->cpus);
    return 0;
}

void origin_release(struct caller_origin *origin)
{
    auto_close(&origin->mounts);
    auto_close(&origin->root);
    auto_close(&origin->network);
}
