#include "guard/git/program.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "common/files/beneath.h"
#include "common/files/file.h"
#include "common/wire/guard_link.h"

#define PATIENCE_MS 5000

static char *const variables[] = {
    "GIT_DIR=/dev/null",
    "GIT_CONFIG_NOSYSTEM=1",
    "GIT_ALLOW_PROTOCOL=none",
    "GIT_CONFIG_PARAMETERS='core.fsmonitor=' 'core.hooksPath=/dev/null'",
    NULL,
};

static int await(pid_t child)
{
    AUTO(close) int pidfd = pidfd_open(child, 0);
    int status;

    if (poll(&(struct pollfd){pidfd, POLLIN}, 1, PATIENCE_MS) != 1)
        kill(child, SIGKILL);
    if (waitpid(child, &status, 0) < 0)
        return -errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -ETIME;
}

int git_run(const char *const *words, struct slice input, struct buffer *output)
{
    AUTO(close) int in = file_in_memory("input", input), out = memfd_create("output", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    pid_t child;

    if (in < 0 || out < 0)
        return in < 0 ? in : -errno;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, GUARD_FD_PLAN);
    int status = -posix_spawnp(&child, words[0], &actions, NULL, (char **)words, variables);
    posix_spawn_file_actions_destroy(&actions);

    status = status ?: await(child);
    if (status != 0 || !output)
        return status;
    lseek(out, 0, SEEK_SET);
    return file_read_fd(out, TEXT_LIMIT, output);
}
