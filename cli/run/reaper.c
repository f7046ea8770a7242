#include "cli/run/reaper.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/run/confine.h"
#include "cli/run/terminal.h"
#include "common/log.h"

/* As in a shell. */
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

#define SOCKET_FD STREAM_COUNT

static void report(const struct reaper_report *news)
{
    if (send(SOCKET_FD, news, sizeof(*news), MSG_NOSIGNAL) < 0)
        _exit(EXIT_FAILURE);
}

/* Leaves open the standard three and the socket, and nothing else. */
static int arrange_descriptors(const struct reaper_plan *plan, int socket)
{
    int terminal = -1;

    if (setsid() < 0)
        return -1;
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        if (plan->streams[fd] == STREAM_TERMINAL && terminal < 0) {
            terminal = open(TERMINAL_INSIDE, O_RDWR | O_NOCTTY);
            if (terminal < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0 ||
                fchown(terminal, plan->files.account->uid, plan->files.account->gid) < 0)
                return -1;
        }
        if (dup2(plan->streams[fd] == STREAM_TERMINAL ? terminal : plan->streams[fd], fd) < 0)
            return -1;
    }
    if (socket != SOCKET_FD && dup3(socket, SOCKET_FD, O_CLOEXEC) < 0)
        return -1;
    return close_range(SOCKET_FD + 1, ~0U, 0);
}

static int set_up(const struct reaper_plan *plan, int *socket, struct error *error)
{
    if (setns(plan->network, CLONE_NEWNET) < 0 || unshare(CLONE_NEWCGROUP) < 0 ||
        sethostname(SANDBOX_HOSTNAME, strlen(SANDBOX_HOSTNAME)) < 0)
        return error_set(error, errno, "cannot enter the sandbox's namespaces: %m");

    int status = mounts_enter(&plan->files, error);
    if (status < 0)
        return status;
    if (arrange_descriptors(plan, *socket) < 0)
        return error_set(error, errno, "cannot give the sandbox its standard streams: %m");
    *socket = SOCKET_FD;
    return confine(plan->files.account, error);
}

/* The command is a foreground job under this process. Were it the session's leader, the kernel
 * would take its group for an orphan and ignore Ctrl-Z. */
static _Noreturn void become_command(const struct reaper_plan *plan)
{
    setpgid(0, 0);
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (plan->streams[fd] == STREAM_TERMINAL)
            tcsetpgrp(fd, getpid());
    sigprocmask(SIG_SETMASK, &plan->callers_mask, NULL);

    environ = plan->variables;
    execvp(plan->arguments[0], plan->arguments);

    int reason = errno;
    log_error("cannot run %s in the sandbox: %s%s", plan->arguments[0], strerror(reason),
              plan->not_found_hint ? plan->not_found_hint : "");
    _exit(reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

static _Noreturn void finish(int wait_status)
{
    /* In process 1 of a PID namespace, -1 stands for the rest of that namespace. */
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    report(&(struct reaper_report){.wait_status = wait_status});
    _exit(EXIT_SUCCESS);
}

static void reap(int signals, pid_t command)
{
    struct signalfd_siginfo ignored;
    int status;

    if (read(signals, &ignored, sizeof(ignored)) < 0)
        return;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        if (child != command)
            continue;
        if (WIFEXITED(status) || WIFSIGNALED(status))
            finish(status);
        report(&(struct reaper_report){.wait_status = status});
    }
}

static void obey(pid_t command)
{
    struct reaper_order order;

    if (recv(SOCKET_FD, &order, sizeof(order), 0) != sizeof(order))
        _exit(EXIT_FAILURE);
    if (!order.whole_job || killpg(command, order.signal) < 0)
        kill(command, order.signal);
}

static int run_command(const struct reaper_plan *plan, struct error *error)
{
    sigset_t all, child;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);

    int signals = signalfd(-1, &child, SFD_CLOEXEC);
    pid_t command = signals < 0 ? -1 : fork();
    if (command < 0)
        return error_set(error, errno, "cannot start a process in the sandbox: %m");
    if (command == 0)
        become_command(plan);
    setpgid(command, command);

    for (;;) {
        struct pollfd waits[] = {{signals, POLLIN}, {SOCKET_FD, POLLIN}};

        poll(waits, ARRAY_LEN(waits), -1);
        if (waits[0].revents)
            reap(signals, command);
        if (waits[1].revents)
            obey(command);
    }
}

static _Noreturn void reaper_main(const struct reaper_plan *plan, int socket)
{
    struct reaper_report news = {0};

    news.failure = set_up(plan, &socket, &news.error);
    if (news.failure == 0)
        news.failure = run_command(plan, &news.error);
    send(socket, &news, sizeof(news), MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

int reaper_start(struct reaper *reaper, const struct reaper_plan *plan, struct error *error)
{
    /* Born in the cgroup: moving there afterwards would wait for an RCU grace period. */
    struct clone_args birth = {
        .flags = CLONE_INTO_CGROUP | CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS,
        .exit_signal = SIGCHLD,
        .cgroup = plan->cgroup,
    };
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, errno, "cannot make a socket for the sandbox: %m");
    AUTO(close) int inner = ends[1];
    reaper->socket = ends[0];

    reaper->pid = syscall(SYS_clone3, &birth, sizeof(birth));
    if (reaper->pid < 0)
        return error_set(error, errno,
                         "cannot make the sandbox's namespaces: %m. Check the host with "
                         "`tower doctor`");
    if (reaper->pid == 0)
        reaper_main(plan, inner);
    return 0;
}

void reaper_stop(struct reaper *reaper)
{
    auto_close(&reaper->socket);
    if (reaper->pid > 0) {
        kill(reaper->pid, SIGKILL);
        waitpid(reaper->pid, NULL, 0);
    }
    reaper->pid = 0;
}
