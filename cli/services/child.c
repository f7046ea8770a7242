#include "cli/services/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "cli/base/process.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/config/gateway.h"
#include "common/files/file.h"
#include "common/host/service.h"

#define SHORTEST_PAUSE (10 * MSEC)
#define LONGEST_PAUSE (2 * SECOND)
#define LOG_ROTATE_SIZE (8 << 20)

static int launch(struct child *child, struct error *error);

int child_open_log(const struct layout *layout, const char *name, struct error *error)
{
    AUTO(free) char *path = xasprintf("%s/%s.log", layout->logs, name);
    AUTO(free) char *older = xasprintf("%s.1", path);
    struct stat found;

    folder_make(layout->logs, 0700);
    if (stat(path, &found) == 0 && found.st_size > LOG_ROTATE_SIZE)
        rename(path, older);

    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return fd < 0 ? error_set(error, errno, "cannot open %s: %m", path) : fd;
}

static void answer(struct child *child, int status)
{
    struct rpc_call *call = TAKE_PTR(child->waiter);

    if (!call)
        return;
    if (status < 0)
        error_format(&call->error, 0, "", "%s did not start: %s", service_program(child->service),
                     child->problem.message);
    rpc_finish(call, status);
}

static int on_timer(sd_event_source *source, uint64_t now, void *userdata);

/* `delay` 0 only cancels. */
static void enter(struct child *child, enum child_state state, uint64_t delay)
{
    child->state = state;
    child->timer = sd_event_source_disable_unref(child->timer);
    if (delay > 0 && sd_event_add_time_relative(child->loop, &child->timer, CLOCK_MONOTONIC, delay,
                                                MSEC, on_timer, child) < 0)
        abort();
}

static void restart_later(struct child *child)
{
    enter(child, CHILD_RESTARTING, child->pause);
    child->pause = 2 * child->pause < LONGEST_PAUSE ? 2 * child->pause : LONGEST_PAUSE;
}

static int on_timer(sd_event_source *source, uint64_t now, void *userdata)
{
    struct child *child = userdata;

    (void)source, (void)now;
    if (child->state != CHILD_RESTARTING) {
        error_format(&child->problem, 0, "", "it hung, and was killed");
        kill(child->pid, SIGKILL);
        return 0;
    }
    child->restarts++;
    if (launch(child, &child->problem) < 0)
        restart_later(child);
    return 0;
}

static int on_child_exit(sd_event_source *source, const siginfo_t *info, void *userdata)
{
    struct child *child = userdata;

    (void)source;
    child->before_reaping(child->context);
    child->exit_watch = sd_event_source_unref(child->exit_watch);
    child->pid = 0;
    if (!*child->problem.message && info->si_code == CLD_EXITED)
        error_format(&child->problem, 0, "", "it exited with status %d", info->si_status);
    else if (!*child->problem.message)
        error_format(&child->problem, 0, "", "it died of SIG%s", sigabbrev_np(info->si_status));

    if (child->state == CHILD_STOPPING || child->waiter) {
        int status = child->state == CHILD_STOPPING ? 0 : -ECHILD;

        enter(child, CHILD_STOPPED, 0);
        answer(child, status);
    } else {
        log_warning("restarting %s: %s", service_program(child->service), child->problem.message);
        restart_later(child);
    }
    return 0;
}

static _Noreturn void become_service(const struct child *child, int log)
{
    AUTO(free) char *program = process_sibling(service_program(child->service));
    const char *dir = child->layout->dir;
    struct error error;
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (log >= 0)
        dup2(log, STDERR_FILENO);
    execl(program, program, dir ? "--dir" : NULL, dir, NULL);
    error_format(&error, errno, "", "cannot run %s: %m. It belongs beside `tower`.", program);
    _exit(service_fail(&error));
}

static int launch(struct child *child, struct error *error)
{
    /* A full disk is no reason to stay down: the supervisor's own log will do. */
    AUTO(close)
    int log =
        child->own_log ? child_open_log(child->layout, service_name(child->service), error) : -1;
    pid_t pid = fork();

    if (pid < 0)
        return error_set(error, errno, "cannot fork: %m");
    if (pid == 0)
        become_service(child, log);

    /* Not just once: under a debugger, its end is signalled before it can be collected.
     * sd-event stays with EPOLLONESHOT unless the source is turned off in between. */
    if (sd_event_add_child(child->loop, &child->exit_watch, pid, WEXITED, on_child_exit, child) <
            0 ||
        sd_event_source_set_enabled(child->exit_watch, SD_EVENT_OFF) < 0 ||
        sd_event_source_set_enabled(child->exit_watch, SD_EVENT_ON) < 0)
        abort();
    child->pid = pid;
    child->problem = (struct error){0};
    enter(child, CHILD_STARTING, CHILD_START_LIMIT);
    return 0;
}

static int refuse_if_busy(const struct child *child, struct rpc_call *call)
{
    if (child->waiter)
        return error_set(&call->error, EBUSY, "%s is being started or stopped. Try again.",
                         service_program(child->service));
    return 0;
}

int child_start(struct child *child, struct rpc_call *call)
{
    int r = refuse_if_busy(child, call);

    if (r < 0 || child->state == CHILD_RUNNING)
        return r;
    if (child->state == CHILD_STOPPED)
        child->restarts = 0;
    if (child->pid == 0)
        r = launch(child, &call->error);
    if (r < 0)
        return r;
    child->waiter = call;
    return RPC_LATER;
}

int child_stop(struct child *child, struct rpc_call *call)
{
    int r = refuse_if_busy(child, call);

    if (r < 0)
        return r;
    if (child->pid == 0) {
        enter(child, CHILD_STOPPED, 0);
        return 0;
    }
    /* In this order: a late SIGCONT would cancel the stop that LeakSanitizer waits for at exit. */
    kill(child->pid, SIGCONT);
    kill(child->pid, SIGTERM);
    enter(child, CHILD_STOPPING,
          CHILD_STOP_LIMIT + (child->service == SERVICE_GATEWAY ? GATEWAY_STOP_MAX : 0));
    child->waiter = call;
    return RPC_LATER;
}

void child_notified(struct child *child, const char *message)
{
    if (slice_starts_with(slice_of(message), SLICE("STATUS=")))
        error_format(&child->problem, 0, "", "%s", message + strlen("STATUS="));
    if (strcmp(message, "READY=1") == 0 && child->state == CHILD_STARTING) {
        child->pause = SHORTEST_PAUSE;
        enter(child, CHILD_RUNNING, 0);
        answer(child, 0);
    }
}

json_t *child_describe(const struct child *child)
{
    static const char *const names[] = {
        [CHILD_STOPPED] = "stopped",   [CHILD_STARTING] = "starting",
        [CHILD_RUNNING] = "running",   [CHILD_RESTARTING] = "restarting",
        [CHILD_STOPPING] = "stopping",
    };

    return json_pack(
        "{s:o?,s:s,s:i,s:o*}", "pid", child->pid ? json_integer(child->pid) : NULL, "state",
        names[child->state], "restarts", child->restarts, "problem",
        child->state == CHILD_RESTARTING ? text_to_json(slice_of(child->problem.message)) : NULL);
}
