#include "cli/run/job.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/ipc/packet.h"

#define KEYBOARD_CHECK_MS 100

static const int not_forwarded[] = {
    SIGCHLD, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP,
};

enum { WAIT_SIGNALS, WAIT_LINK, WAIT_KEYS, WAIT_SCREEN, WAIT_FEED, WAIT_STREAMS };

/* Once root has become the user, kill() cannot reach root's script or pipeline. But the kernel
 * signals a pipe's owner with the rights of whoever named that owner. */
static void open_bell(int bell[2])
{
    if (geteuid() == 0 && getpgrp() > 0 && pipe2(bell, O_CLOEXEC | O_NONBLOCK) == 0)
        fcntl(bell[0], F_SETOWN, -getpgrp());
}

/* It is armed only for this write, since the closing of the pipe would ring it too. */
static bool ring_bell(const int bell[2], int number)
{
    bool rang = fcntl(bell[0], F_SETSIG, number) == 0 && fcntl(bell[0], F_SETFL, O_ASYNC) == 0 &&
                write(bell[1], "", 1) == 1;

    fcntl(bell[0], F_SETFL, 0);
    return rang;
}

struct shell_job *job_new(void)
{
    struct shell_job *job = NEW(struct shell_job);

    job->link = job->signals = job->bell[0] = job->bell[1] = -1;
    open_bell(job->bell);
    return job;
}

static int catch_signals(struct shell_job *job, sigset_t *callers_mask, struct error *error)
{
    sigset_t caught;

    sigfillset(&caught);
    for (size_t i = 0; i < ARRAY_LEN(not_forwarded); i++)
        sigdelset(&caught, not_forwarded[i]);
    sigprocmask(SIG_BLOCK, &caught, callers_mask);
    job->signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return job->signals < 0 ? error_set(error, errno, "cannot catch signals: %m") : 0;
}

static void send_signal(const struct shell_job *job, int number, bool whole_job)
{
    struct command_signal order = {number, whole_job};

    send(job->link, &order, sizeof(order), MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Nothing tells whether a signal went to one process or to its group. Those of terminals and job
 * control are taken to be for the group. */
static bool is_for_whole_job(const struct signalfd_siginfo *info)
{
    int number = info->ssi_signo;

    return number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGCONT ||
           info->ssi_code == SI_KERNEL;
}

bool job_hear_signal(struct shell_job *job)
{
    struct signalfd_siginfo info;

    if (read(job->signals, &info, sizeof(info)) != sizeof(info))
        return false;
    int number = info.ssi_signo;

    /* Our own: from a write in the relay, the bell, or the socket in stop_alongside(). */
    if (info.ssi_pid == (uint32_t)getpid() || info.ssi_code == POLL_IN)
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
static void signal_self(const struct shell_job *job, int number)
{
    if (job->terminal.typed_signal != number)
        kill(getpid(), number);
    else if (!ring_bell(job->bell, number))
        kill(0, number);
}

static void deliver_pending(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

/* The command may be continued or killed from inside, so news from the sandbox is made to send
 * SIGCONT. That also cancels a stop that is still pending, which leaves no race. */
static void stop_alongside(struct shell_job *job, int stop_signal)
{
    struct pollfd news = {job->link, POLLIN};
    sigset_t pending;

    screen_leave(&job->terminal.screen);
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
    screen_return(&job->terminal.screen);

    /* With no shell to continue it, the kernel does not stop a job for SIGTSTP. */
    sigpending(&pending);
    if (!outdated && !sigismember(&pending, SIGCONT) && stop_signal != SIGSTOP)
        send_signal(job, SIGCONT, true);
}

static int hear_sandbox(struct shell_job *job, struct error *error)
{
    int status;

    job->cut_off = packet_receive(job->link, &status, sizeof(status), NULL) < 0;
    if (job->cut_off)
        status = W_EXITCODE(0, SIGKILL);
    if (status == COMMAND_NO_PROCESS)
        return error_set(error, EAGAIN,
                         "cannot start a process in the sandbox: it is at a limit. End some of "
                         "its processes, or raise the profile's `limits.processes` or `ulimit -u`");

    if (WIFSTOPPED(status)) {
        stop_alongside(job, WSTOPSIG(status));
    } else if (!WIFCONTINUED(status)) {
        job->ended = true;
        job->wait_status = status;
    }
    return 0;
}

static void relay_terminal(struct shell_job *job, const struct pollfd *waits)
{
    struct terminal *terminal = &job->terminal;

    if (waits[WAIT_SCREEN].revents)
        screen_step(&terminal->screen);
    if (!waits[WAIT_KEYS].revents)
        return;
    terminal_relay_keys(terminal);
    if (!pump_is_open(&terminal->keys) && (waits[WAIT_KEYS].events & POLLIN)) {
        terminal_close(terminal);
        send_signal(job, SIGHUP, true);
    }
}

static int relay_once(struct shell_job *job, struct error *error)
{
    bool checks_again = terminal_take(&job->terminal);
    struct pollfd waits[WAIT_STREAMS + STREAM_COUNT] = {
        [WAIT_SIGNALS] = {job->signals, POLLIN},
        [WAIT_LINK] = {job->link, POLLIN},
        [WAIT_KEYS] = job->terminal.raw ? pump_wait(&job->terminal.keys) : (struct pollfd){-1},
        [WAIT_SCREEN] = screen_wait(&job->terminal.screen),
        [WAIT_FEED] = feed_wait(&job->streams.feed),
    };

    for (int fd = 0; fd < STREAM_COUNT; fd++)
        waits[WAIT_STREAMS + fd] = pump_wait(&job->streams.pumps[fd]);
    if (poll(waits, ARRAY_LEN(waits), checks_again ? KEYBOARD_CHECK_MS : -1) < 0)
        return errno == EINTR ? 0 : error_set(error, errno, "cannot wait for the command: %m");

    if (waits[WAIT_SIGNALS].revents) {
        job_hear_signal(job);
        return 0;
    }
    relay_terminal(job, waits);
    if (waits[WAIT_FEED].revents)
        feed_step(&job->streams.feed);
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (waits[WAIT_STREAMS + fd].revents)
            pump_step(&job->streams.pumps[fd]);
    return waits[WAIT_LINK].revents ? hear_sandbox(job, error) : 0;
}

/* A reader that has stalled can hold this up, so a signal ends it. */
static void drain_output(struct shell_job *job)
{
    struct screen *screen = &job->terminal.screen;
    struct pump *pumps[] = {
        &job->streams.pumps[STDOUT_FILENO],
        &job->streams.pumps[STDERR_FILENO],
    };

    for (;;) {
        screen_drain(screen);

        struct pollfd waits[2 + ARRAY_LEN(pumps)] = {{job->signals, POLLIN}, screen_wait(screen)};
        bool left = screen_is_open(screen);

        for (size_t i = 0; i < ARRAY_LEN(pumps); i++) {
            pump_drain(pumps[i]);
            waits[2 + i] = pump_wait(pumps[i]);
            left |= pump_is_open(pumps[i]);
        }
        if (!left || (poll(waits, ARRAY_LEN(waits), -1) > 0 && job_hear_signal(job)))
            return;
    }
}

static void append_word(struct buffer *text, const char *word)
{
    buffer_append(text, (struct slice){word, strlen(word) + 1});
}

static int write_words(const struct job_words *words, struct command_launch *launch)
{
    AUTO(buffer_release) struct buffer text = {0};

    append_word(&text, words->not_found_hint ?: "");
    for (char **word = words->arguments; *word; word++, launch->argument_count++)
        append_word(&text, *word);
    for (char **word = words->variables; word && *word; word++)
        append_word(&text, *word);
    return file_in_memory("command", buffer_slice(&text));
}

static int launch_command(struct shell_job *job, const struct job_words *words, struct error *error)
{
    struct command_launch launch = {.terminal = -1, .umask = umask(0)};
    AUTO(close) int file = write_words(words, &launch);
    struct fd_list fds = {.fds[STREAM_COUNT] = file, .count = STREAM_COUNT + 1};
    struct sigaction action;

    umask(launch.umask);
    if (file < 0)
        return error_set(error, -file, "cannot pass on the command's words: %m");
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&launch.ignored, number);
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        bool is_terminal = job->streams.inside[fd] == STREAM_TERMINAL;

        fds.fds[fd] = is_terminal ? job->terminal.inside : job->streams.inside[fd];
        launch.terminal = is_terminal ? fd : launch.terminal;
    }

    int status = catch_signals(job, &launch.blocked, error);
    if (status < 0)
        return status;
    /* A sandbox that could not be made has closed its end, which the relay then hears. */
    status = packet_send(job->link, &launch, sizeof(launch), &fds);
    if (status < 0 && status != -EPIPE && status != -ECONNRESET)
        return error_set(error, -status, "cannot hand the command its streams: %m");
    return 0;
}

int job_run(struct shell_job *job, int devpts, const struct job_words *words, struct error *error)
{
    int status = terminal_open(&job->terminal, devpts, error) ?: launch_command(job, words, error);

    streams_hand_over(&job->streams);
    auto_close(&job->terminal.inside);
    while (status == 0 && !job->ended)
        status = relay_once(job, error);
    drain_output(job);
    terminal_close(&job->terminal);
    auto_close(&job->link);
    return status;
}

void job_close(struct shell_job *job)
{
    streams_close(&job->streams);
    auto_close(&job->link);
    auto_close(&job->signals);
}

int job_mirror_end(const struct shell_job *job)
{
    if (WIFEXITED(job->wait_status))
        return WEXITSTATUS(job->wait_status);

    int number = WTERMSIG(job->wait_status);
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* The crash was not ours. */
    signal(number, SIG_DFL);
    signal_self(job, number);
    deliver_pending(number);
    return 128 + number;
}
