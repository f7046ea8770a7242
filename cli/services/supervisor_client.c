#include "cli/services/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>

#include "cli/base/process.h"
#include "cli/services/child.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/net/socket.h"

static char *socket_path(const struct layout *layout)
{
    return xasprintf("%s/supervisor.sock", layout->run);
}

int supervisor_connect(struct rpc_client *client, const struct layout *layout, struct error *error)
{
    AUTO(free) char *path = socket_path(layout);
    int r = rpc_connect_path(client, path, "the supervisor", error);

    client->timeout = CHILD_START_LIMIT + CHILD_STOP_LIMIT + 10 * SECOND;
    return r;
}

static _Noreturn void become_supervisor(const struct layout *layout, int listener, int log)
{
    AUTO(free) char *program = process_sibling("tower");
    const char *argv[] = {program, "supervise", NULL, NULL, NULL, NULL};
    size_t count = 2;
    int null = open("/dev/null", O_RDWR);

    if (layout->dir) {
        argv[count++] = "--dir";
        argv[count++] = layout->dir;
    }
    if (log < 0) {
        argv[count] = "--foreground";
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    }

    /* In its own session, Ctrl-C reaches only `tower up`, which stops the services in order. */
    if (setsid() >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
        (log < 0 || dup2(log, STDERR_FILENO) >= 0) && dup2(listener, SUPERVISOR_LISTEN_FD) >= 0 &&
        fcntl(SUPERVISOR_LISTEN_FD, F_SETFD, 0) >= 0) {
        closefrom(SUPERVISOR_LISTEN_FD + 1);
        execv(program, (char *const *)argv);
    }
    _exit(EXIT_FAILURE);
}

int supervisor_spawn(struct rpc_client *client, const struct layout *layout, bool detach,
                     struct error *error)
{
    AUTO(free) char *path = socket_path(layout);
    AUTO(close) int listener = socket_listen_unix(path, 0600, -1, error);

    if (listener < 0)
        return listener;

    AUTO(close) int log = detach ? child_open_log(layout, "supervisor", error) : -1;
    if (detach && log < 0)
        return log;

    pid_t pid = fork();
    if (pid < 0)
        return error_set(error, errno, "cannot start the supervisor: %m");
    if (pid == 0)
        become_supervisor(layout, listener, log);
    return supervisor_connect(client, layout, error);
}

bool supervisor_retire(struct rpc_client *client)
{
    AUTO(json_decref) json_t *result = NULL;
    struct error ignored;

    if (rpc_call(client, "retire", NULL, &result, &ignored) < 0 ||
        !json_is_true(json_object_get(result, "retired")))
        return false;

    /* It leaves when we do. */
    AUTO(close)
    int process = pidfd_open((pid_t)json_number_at(result, "pid"), 0);
    rpc_close(client);
    if (process >= 0)
        poll(&(struct pollfd){process, POLLIN}, 1, CHILD_STOP_LIMIT / MSEC);
    return true;
}
