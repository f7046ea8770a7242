#include "cli/base/process.h"

#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common/base/memory.h"
#include "common/files/file.h"

#define OUTPUT_MAX ((size_t)64 << 20)

char *process_sibling(const char *program)
{
    char self[4096] = {0};

    /* Not realpath(), which fails once an upgrade has replaced this file. */
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        return xstrdup(program);
    return xasprintf("%s/%s", dirname(self), program);
}

/* The child gets each of `streams` that is not -1 as its standard input, output and error. */
static int spawn(const char *const *argv, const int streams[3], pid_t *pid)
{
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        if (streams[i] >= 0)
            posix_spawn_file_actions_adddup2(&actions, streams[i], i);

    int r = -posix_spawnp(pid, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return r;
}

static int run(const char *const *argv, int input, struct buffer *out, int errors)
{
    int ends[2] = {-1, -1}, status;
    pid_t pid = -1;

    if (out && pipe2(ends, O_CLOEXEC) < 0)
        return -errno;

    int started = spawn(argv, (int[]){input, ends[1], errors}, &pid);
    auto_close(&ends[1]);
    int r = started == 0 && out ? file_read_fd(ends[0], OUTPUT_MAX, out) : started;
    auto_close(&ends[0]);

    if (started < 0)
        return started;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return -errno;
    if (r < 0)
        return r;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int process_run(const char *const *argv, struct buffer *out)
{
    return run(argv, -1, out, -1);
}

int process_filter(const char *const *argv, struct slice input, struct buffer *out)
{
    AUTO(close) int file = memfd_create("input", MFD_CLOEXEC);
    AUTO(close) int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

    if (file < 0 || nowhere < 0 || pwrite(file, input.ptr, input.len, 0) != (ssize_t)input.len)
        return -errno;
    return run(argv, file, out, nowhere);
}

int process_stand_in(const struct layout *layout, enum service service, const char *flag, int input,
                     pid_t *pid, struct error *error)
{
    AUTO(free) char *program = process_sibling(service_program(service));
    const char *argv[] = {program, flag, layout->dir ? "--dir" : NULL, layout->dir, NULL};
    int r = spawn(argv, (int[]){input, -1, -1}, pid);

    return r < 0 ? error_set(error, -r, "cannot run %s: %m. It belongs beside `tower`.", program)
                 : 0;
}
