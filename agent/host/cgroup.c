#include "agent/host/cgroup.h"

#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "common/base/memory.h"
#include "common/files/file.h"

#define FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define PROBE_CGROUP "tower-probe"
#define CHILD_TIMEOUT_MS 5000
#define MAX_LISTING ((size_t)64 << 20)

int cgroup_open(const char *folder, uint64_t *id)
{
    AUTO(close) int fd = open(folder, FOLDER);
    struct statfs system;
    struct stat found;

    if (fd < 0 || fstatfs(fd, &system) < 0 || fstat(fd, &found) < 0)
        return -errno;
    if (system.f_type != CGROUP2_SUPER_MAGIC)
        return -EMEDIUMTYPE;
    *id = found.st_ino;
    return TAKE_FD(fd);
}

bool cgroup_exists(int cgroup_fd)
{
    return faccessat(cgroup_fd, "cgroup.procs", F_OK, 0) == 0 || errno != ENOENT;
}

unsigned cgroup_depth(int cgroup_fd)
{
    AUTO(buffer_release) struct buffer path = {0};
    struct statx found;
    unsigned depth = 0;

    buffer_append(&path, SLICE("."));
    while (statx(cgroup_fd, buffer_string(&path), 0, 0, &found) == 0 &&
           !(found.stx_attributes & STATX_ATTR_MOUNT_ROOT)) {
        buffer_append(&path, SLICE("/.."));
        depth++;
    }
    return depth;
}

void cgroup_walk(const char *folder, void (*visit)(const char *folder, uint64_t id, void *context),
                 void *context)
{
    char *roots[] = {(char *)folder, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);

    if (!walk)
        return;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_DP)
            visit(entry->fts_path, entry->fts_statp->st_ino, context);
    fts_close(walk);
}

static bool file_has_line(int folder_fd, const char *name, const char *line)
{
    AUTO(close) int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(free) char *wanted = xasprintf("\n%s\n", line);

    buffer_append(&text, SLICE("\n"));
    return fd >= 0 && file_read_fd(fd, MAX_LISTING, &text) == 0 &&
           strstr(buffer_string(&text), wanted);
}

struct cgroup_search {
    char pid[16];
    bool found;
};

static void search_one(const char *folder, uint64_t id, void *context)
{
    AUTO(close) int fd = open(folder, FOLDER);
    struct cgroup_search *search = context;

    (void)id;
    search->found = search->found || file_has_line(fd, "cgroup.procs", search->pid);
}

bool cgroup_holds(const char *folder, pid_t pid)
{
    struct cgroup_search search = {0};

    snprintf(search.pid, sizeof(search.pid), "%d", pid);
    cgroup_walk(folder, search_one, &search);
    return search.found;
}

static void remove_one(const char *folder, uint64_t id, void *context)
{
    (void)id, (void)context;
    rmdir(folder);
}

int cgroup_destroy(const char *folder)
{
    if (rmdir(folder) == 0 || errno == ENOENT)
        return 0;

    AUTO(close) int fd = open(folder, FOLDER);
    int r = fd < 0 ? -errno : file_write_at(fd, "cgroup.kill", "1");
    if (r < 0)
        return r;
    cgroup_walk(folder, remove_one, NULL);
    return cgroup_exists(fd) ? -EBUSY : 0;
}

static int await_child(int pidfd)
{
    siginfo_t end = {0};

    if (poll(&(struct pollfd){pidfd, POLLIN}, 1, CHILD_TIMEOUT_MS) != 1)
        pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
    if (waitid(P_PIDFD, pidfd, &end, WEXITED) < 0)
        return -errno;
    return end.si_code == CLD_EXITED ? -end.si_status : -ETIMEDOUT;
}

/* A socket keeps the cgroup of the process that made it. That is a child which is born there,
 * since moving a process waits for RCU, and which shares the agent's table of descriptors. A cgroup
 * at its limit of processes admits no birth, but still admits a move. */
static int socket_from_child(int cgroup_fd, int family, int type)
{
    if (file_has_line(cgroup_fd, "cgroup.events", "frozen 1"))
        return -EHOSTDOWN;

    AUTO(close) int slot = fcntl(cgroup_fd, F_DUPFD_CLOEXEC, 0);
    AUTO(close) int pidfd = -1;
    struct clone_args arguments = {.flags = CLONE_FILES | CLONE_PIDFD | CLONE_INTO_CGROUP,
                                   .pidfd = (uintptr_t)&pidfd,
                                   .exit_signal = SIGCHLD,
                                   .cgroup = cgroup_fd};
    long pid = slot < 0 ? -1 : syscall(SYS_clone3, &arguments, sizeof(arguments));
    bool moves = pid < 0 && errno == EAGAIN;

    if (moves) {
        arguments.flags &= ~CLONE_INTO_CGROUP;
        arguments.cgroup = 0;
        pid = syscall(SYS_clone3, &arguments, sizeof(arguments));
    }
    if (pid < 0)
        return -errno;
    if (pid == 0) {
        bool inside = !moves || file_write_at(cgroup_fd, "cgroup.procs", "0") == 0;
        int fd = inside ? socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
        int status = fd < 0 || dup3(fd, slot, O_CLOEXEC) < 0 ? errno : 0;

        close(fd);
        syscall(SYS_exit, status); /* The C library does not know of this process. */
    }

    int r = await_child(pidfd);
    return r < 0 ? r : TAKE_FD(slot);
}

/* A cgroup that hands controllers to its children, as a slice does, can hold no process itself. */
int cgroup_socket(int cgroup_fd, bool below, int family, int type)
{
    if (!below)
        return socket_from_child(cgroup_fd, family, type);
    if (mkdirat(cgroup_fd, PROBE_CGROUP, 0755) < 0 && errno != EEXIST)
        return -errno;

    AUTO(close) int child_fd = openat(cgroup_fd, PROBE_CGROUP, FOLDER);
    int r = child_fd < 0 ? -errno : socket_from_child(child_fd, family, type);

    unlinkat(cgroup_fd, PROBE_CGROUP, AT_REMOVEDIR);
    return r;
}
