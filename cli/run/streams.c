/* /proc/self/fd lets a process open its descriptors again in another mode, with only the file's
 * permissions to stop it. That is why pipes and input files need care here. */
#include "cli/run/streams.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/base/memory.h"
#include "common/ipc/packet.h"
#include "common/ipc/rpc.h"

static const char *const stream_names[STREAM_COUNT] = {"input", "output", "error"};

static int duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT);
}

/* Lets the user open /dev/stdout where the pipe is root's. */
static int open_pipe_to_user(int pipe_fd)
{
    struct statfs where;

    if (fstatfs(pipe_fd, &where) < 0)
        return -1;
    return geteuid() == 0 && where.f_type == PIPEFS_MAGIC ? fchmod(pipe_fd, 0622) : 0;
}

/* A socket belongs to the host's network and cgroup wherever it goes, and could be connected
 * elsewhere. */
static int relay_through_pipe(struct pump *pump, int fd)
{
    bool is_input = fd == STDIN_FILENO;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    int ours = ends[is_input];
    AUTO(close) int theirs = ends[!is_input];

    pump_open(pump, is_input ? duplicate(fd) : ours, is_input ? ours : duplicate(fd));
    if (fcntl(ours, F_SETFL, O_NONBLOCK) < 0 || fchmod(ours, is_input ? 0444 : 0622) < 0)
        return -1;
    return TAKE_FD(theirs);
}

/* The same file at the same position, through a read-only mount that the service makes. A file in
 * memory, or from another mount namespace, cannot be mounted. */
static int protect_input_file(struct streams *streams, const struct layout *layout)
{
    AUTO(rpc_close) struct rpc_client service = RPC_CLIENT_CLOSED;
    AUTO(fd_list_close) struct fd_list tree = {0};
    struct error ignored;

    if (rpc_connect(&service, layout, SERVICE_SANDBOX, &ignored) == 0 &&
        rpc_call_with_fds(&service, "input.protect", NULL, FD_LIST(STDIN_FILENO), NULL, &tree,
                          &ignored) == 0) {
        AUTO(free) char *path = xasprintf("/proc/self/fd/%d", tree.fds[0]);

        streams->input_file = open(path, O_RDONLY | O_CLOEXEC);
    }
    if (streams->input_file < 0)
        return feed_open(&streams->feed, STDIN_FILENO, false);
    lseek(streams->input_file, lseek(STDIN_FILENO, 0, SEEK_CUR), SEEK_SET);
    return duplicate(streams->input_file);
}

static bool same_as_output(const struct stat *stream)
{
    struct stat output;

    return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == stream->st_dev &&
           output.st_ino == stream->st_ino;
}

static int prepare(struct streams *streams, const struct layout *layout, int fd,
                   const struct stat *stream)
{
    if (isatty(fd))
        return STREAM_TERMINAL;
    if (S_ISSOCK(stream->st_mode)) /* One pipe for both keeps output and errors in order. */
        return fd == STDERR_FILENO && same_as_output(stream)
                   ? duplicate(streams->inside[STDOUT_FILENO])
                   : relay_through_pipe(&streams->pumps[fd], fd);
    if (S_ISREG(stream->st_mode) && fd == STDIN_FILENO)
        return protect_input_file(streams, layout);
    if (S_ISFIFO(stream->st_mode) && fd == STDIN_FILENO)
        return feed_open(&streams->feed, fd, true);
    if (S_ISFIFO(stream->st_mode) && open_pipe_to_user(fd) < 0)
        return -1;
    return duplicate(fd);
}

int streams_open(struct streams *streams, const struct layout *layout, struct error *error)
{
    streams->input_file = streams->feed.to = -1;
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        streams->inside[fd] = -1;
        pump_open(&streams->pumps[fd], -1, -1);
    }

    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        struct stat stream;

        if (fstat(fd, &stream) < 0)
            return error_set(error, errno, "cannot use standard %s: %m", stream_names[fd]);
        if (S_ISDIR(stream.st_mode))
            return error_set(error, EISDIR,
                             "standard %s is a folder, which would lead out of the sandbox. "
                             "Share it with --ro instead",
                             stream_names[fd]);
        streams->inside[fd] = prepare(streams, layout, fd, &stream);
        if (streams->inside[fd] == -1)
            return error_set(error, errno, "cannot pass on standard %s: %m", stream_names[fd]);
    }
    return 0;
}

void streams_hand_over(struct streams *streams)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        auto_close(&streams->inside[fd]);
}

void streams_close(struct streams *streams)
{
    streams_hand_over(streams);
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        pump_close(&streams->pumps[fd]);
    /* The caller reads on from where the command stopped. */
    feed_close(&streams->feed);
    if (streams->input_file >= 0)
        lseek(STDIN_FILENO, lseek(streams->input_file, 0, SEEK_CUR), SEEK_SET);
    auto_close(&streams->input_file);
}
