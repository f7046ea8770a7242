#include "cli/run/job.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define FOREGROUND_CHECK_MS 100

static const int not_forwarded[] = {
    SIGCHLD, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP,
};

enum { WAIT_SIGNALS, WAIT_REAPER, WAIT_KEYS, WAIT_SCREEN, WAIT_STREAMS };

int job_catch_signals(struct job *job, sigset_t *callers_mask, struct error *error)
{
    sigset_t caught;

    sigfillset(&caught);
    for (size_t i = 0; i < ARRAY_LEN(not_forwarded); i++)
        sigdelset(&caught, not_forwarded[i]);
    sigprocmask(SIG_BLOCK, &caught, callers_mask);
    job->signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return job->signals < 0 ? error_set(error, errno, "cannot catch signals: %m") : 0;
}

static void send_signal(const struct job *job, int number, bool whole_job)
{
    struct reaper_order order = {number, whole_job};

    send(job->reaper.socket, &order, sizeof(order), MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Nothing tells whether a signal went to one process or to its group. Those of terminals and job
 * control are taken to be for the group. */
static bool is_for_whole_job(const struct signalfd_siginfo *info)
{
    int number = info->ssi_signo;

    return number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGCONT ||
           info->ssi_code == SI_KERNEL;
}

/* Gives true if the sender wants this process gone. */
static bool forward_signal(struct job *job)
{
    struct signalfd_siginfo info;

    if (read(job->signals, &info, sizeof(info)) != sizeof(info))
        return false;
    int number = info.ssi_signo;

    /* Our own: from a write in the relay, or from the socket in stop_alongside(). */
    if (info.ssi_pid == (uint32_t)getpid() || (number == SIGCONT && info.ssi_code == POLL_IN))
        return false;
    if (number == SIGCONT)
        terminal_give_back(&job->terminal); /* To take it anew: a shell has had it meanwhile. */
    if (number == SIGWINCH && pump_is_open(&job->terminal.keys))
        terminal_copy_size(&job->terminal);
    else
        send_signal(job, number, is_for_whole_job(&info));
    return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
}

/* A raw terminal sends no signals. One that was typed is owed to the rest of the caller's job, so
 * that a script or a pipeline stops too. The command alone cannot cause this. */
static void signal_self(const struct job *job, int number)
{
    kill(job->terminal.typed_signal == number ? 0 : getpid(), number);
}

static void deliver_pending(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

/* The command may be continued or killed from inside, so news from the reaper is made to send
 * SIGCONT. That also cancels a stop that is still pending, which leaves no race. */
static void stop_alongside(struct job *job, int stop_signal)
{
    struct pollfd news = {job->reaper.socket, POLLIN};
    sigset_t pending;

    pump_step(&job->terminal.screen);
    terminal_give_back(&job->terminal);
    signal_self(job, SIGTSTP);
    job->terminal.typed_signal = 0;

    fcntl(news.fd, F_SETOWN, getpid());
    fcntl(news.fd, F_SETSIG, SIGCONT);
    fcntl(news.fd, F_SETFL, O_ASYNC);
    bool outdated = poll(&news, 1, 0) > 0;
    if (!outdated)
        deliver_pending(SIGTSTP);
    fcntl(news.fd, F_SETFL, 0);

    /* With no shell to continue it, the kernel does not stop a job for SIGTSTP. */
    sigpending(&pending);
    if (!outdated && !sigismember(&pending, SIGCONT) && stop_signal != SIGSTOP)
        send_signal(job, SIGCONT, true);
}

static int hear_reaper(struct job *job, struct error *error)
{
    struct reaper_report news;
    ssize_t len = recv(job->reaper.socket, &news, sizeof(news), 0);

    /* An order that it left unread gives one ECONNRESET ahead of its last report. */
    if (len < 0 && errno == ECONNRESET)
        return 0;
    if (len != sizeof(news))
        news = (struct reaper_report){.wait_status = W_EXITCODE(0, SIGKILL)};
    if (news.failure < 0) {
        *error = news.error;
        return news.failure;
    }

    if (WIFSTOPPED(news.wait_status)) {
        stop_alongside(job, WSTOPSIG(news.wait_status));
    } else if (!WIFCONTINUED(news.wait_status)) {
        job->ended = true;
        job->wait_status = news.wait_status;
    }
    return 0;
}

static void relay_terminal(struct job *job, const struct pollfd *waits)
{
    struct terminal *terminal = &job->terminal;

    if (waits[WAIT_SCREEN].revents)
        pump_step(&terminal->screen);
    if (!waits[WAIT_KEYS].revents)
        return;
    terminal_relay_keys(terminal);
    if (!pump_is_open(&terminal->keys) && (waits[WAIT_KEYS].events & POLLIN)) {
        terminal_close(terminal);
        send_signal(job, SIGHUP, true);
    }
}

static int relay_once(struct job *job, struct error *error)
{
    bool in_background = terminal_take(&job->terminal);
    struct pollfd waits[WAIT_STREAMS + STREAM_COUNT] = {
        [WAIT_SIGNALS] = {job->signals, POLLIN},
        [WAIT_REAPER] = {job->reaper.socket, POLLIN},
        [WAIT_KEYS] = job->terminal.raw ? pump_wait(&job->terminal.keys) : (struct pollfd){-1},
        [WAIT_SCREEN] = pump_wait(&job->terminal.screen),
    };

    for (int fd = 0; fd < STREAM_COUNT; fd++)
        waits[WAIT_STREAMS + fd] = pump_wait(&job->streams.pumps[fd]);
    if (poll(waits, ARRAY_LEN(waits), in_background ? FOREGROUND_CHECK_MS : -1) < 0)
        return errno == EINTR ? 0 : error_set(error, errno, "cannot wait for the command: %m");

    if (waits[WAIT_SIGNALS].revents) {
        forward_signal(job);
        return 0;
    }
    relay_terminal(job, waits);
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (waits[WAIT_STREAMS + fd].revents)
            pump_step(&job->streams.pumps[fd]);
    return waits[WAIT_REAPER].revents ? hear_reaper(job, error) : 0;
}

/* A reader that has stalled can hold this up, so a signal ends it. */
static void drain_output(struct job *job)
{
    struct pump *pumps[] = {
        &job->terminal.screen,
        &job->streams.pumps[STDOUT_FILENO],
        &job->streams.pumps[STDERR_FILENO],
    };

    for (;;) {
        struct pollfd waits[1 + ARRAY_LEN(pumps)] = {{job->signals, POLLIN}};
        bool left = false;

        for (size_t i = 0; i < ARRAY_LEN(pumps); i++) {
            pump_drain(pumps[i]);
            waits[1 + i] = pump_wait(pumps[i]);
            left |= pump_is_open(pumps[i]);
        }
        if (!left || (poll(waits, ARRAY_LEN(waits), -1) > 0 && forward_signal(job)))
            return;
    }
}

int job_follow(struct job *job, struct error *error)
{
    int status = 0;

    while (status == 0 && !job->ended)
        status = relay_once(job, error);
    drain_output(job);
    return status;
}

int job_mirror_end(const struct job *job)
{
    if (WIFEXITED(job->wait_status))
        return WEXITSTATUS(job->wait_status);

    int number = WTERMSIG(job->wait_status);
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* The crash was not ours, and the memory is root's. */
    signal(number, SIG_DFL);
    signal_self(job, number);
    deliver_pending(number);
    return 128 + number;
}
