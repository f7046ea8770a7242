#include "sandbox/session.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/files/file.h"
#include "sandbox/descriptors.h"

/* As in a shell. */
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

#define MAX_WORDS (64 << 20)

static int read_words(struct session *session)
{
    size_t count = 0;

    if (file_read_fd(session->fds.fds[STREAM_COUNT], MAX_WORDS, &session->words) < 0)
        return -1;

    char *word = (char *)buffer_string(&session->words);
    const char *end = word + buffer_len(&session->words);
    session->not_found_hint = word;
    while ((word += strlen(word) + 1) < end) {
        if (count < session->launch.argument_count)
            *ARRAY_PUSH(session->arguments, count) = word;
        else if (putenv(word) != 0)
            return -1;
    }
    *ARRAY_PUSH(session->arguments, count) = NULL;
    return session->arguments[0] ? 0 : -1;
}

int session_open(struct session *session, int link)
{
    const struct command_launch *launch = &session->launch;
    sigset_t signals;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    *session = (struct session){link, signalfd(-1, &signals, SFD_CLOEXEC),
                                .wait_status = W_EXITCODE(0, SIGKILL)};

    if (session->children < 0 || setsid() < 0 ||
        packet_receive(link, &session->launch, sizeof(*launch), &session->fds) < 0 ||
        session->fds.count != STREAM_COUNT + 1 || launch->terminal >= STREAM_COUNT ||
        read_words(session) < 0)
        return -1;
    return launch->terminal < 0 ? 0 : ioctl(session->fds.fds[launch->terminal], TIOCSCTTY, 0);
}

/* The command is a foreground job under the leader. Were it the leader itself, the kernel would
 * take its group for an orphan and ignore Ctrl-Z. */
static _Noreturn void become_command(const struct session *session)
{
    const struct command_launch *launch = &session->launch;

    for (int fd = 0; fd < STREAM_COUNT; fd++)
        dup2(session->fds.fds[fd], fd);
    close_range(STREAM_COUNT, ~0U, 0);
    setpgid(0, 0);
    if (launch->terminal >= 0)
        tcsetpgrp(launch->terminal, getpid());
    umask(launch->umask);
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&launch->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &launch->blocked, NULL);
    execvp(session->arguments[0], session->arguments);

    AUTO(buffer_release) struct buffer line = {0};
    int reason = errno;
    AUTO(free)
    char *text = xasprintf("cannot run %s in the sandbox: %s%s", session->arguments[0],
                           strerror(reason), session->not_found_hint);

    text_escape(&line, slice_of(text));
    dprintf(STDERR_FILENO, "tower: %s\n", buffer_string(&line));
    _exit(reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

enum session_state session_start(struct session *session, pid_t forked)
{
    if (forked == 0)
        become_command(session);
    if (forked < 0) {
        session->wait_status = COMMAND_NO_PROCESS;
        return SESSION_ENDED;
    }
    session->command = forked;
    setpgid(forked, forked);
    /* The terminal stays open, or it would hang up when the command closes its streams. */
    for (int fd = 0; fd <= STREAM_COUNT; fd++)
        if (fd != session->launch.terminal)
            auto_close(&session->fds.fds[fd]);
    return SESSION_RUNNING;
}

static enum session_state reap(struct session *session)
{
    struct signalfd_siginfo ignored;
    int status;

    if (read(session->children, &ignored, sizeof(ignored)) < 0)
        return SESSION_RUNNING;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        if (child != session->command)
            continue;
        if (WIFEXITED(status) || WIFSIGNALED(status)) {
            session->wait_status = status;
            return SESSION_ENDED;
        }
        packet_send(session->link, &status, sizeof(status), NULL);
    }
    return SESSION_RUNNING;
}

static enum session_state pass_signal(const struct session *session)
{
    struct command_signal signal;

    if (packet_receive(session->link, &signal, sizeof(signal), NULL) < 0)
        return SESSION_ABANDONED;
    if (!signal.whole_job || killpg(session->command, signal.number) < 0)
        kill(session->command, signal.number);
    return SESSION_RUNNING;
}

enum session_state session_take_turn(struct session *session, struct pollfd others[3])
{
    struct pollfd waits[] = {
        others[0], others[1], others[2], {session->children, POLLIN}, {session->link, POLLIN}};

    poll(waits, ARRAY_LEN(waits), -1);
    memcpy(others, waits, 3 * sizeof(*waits));
    if (waits[3].revents)
        return reap(session);
    return waits[4].revents ? pass_signal(session) : SESSION_RUNNING;
}

void session_report_end(const struct session *session)
{
    packet_send(session->link, &session->wait_status, sizeof(session->wait_status), NULL);
}

_Noreturn void session_lead(int link)
{
    struct session session;

    if (DESCRIPTORS_KEEP(&link) < 0 || session_open(&session, link) < 0)
        _exit(EXIT_FAILURE);

    enum session_state state = session_start(&session, fork());
    while (state == SESSION_RUNNING)
        state = session_take_turn(&session, (struct pollfd[]){{-1}, {-1}, {-1}});
    if (state == SESSION_ABANDONED) {
        killpg(session.command, SIGKILL);
        kill(session.command, SIGKILL);
    }
    session_report_end(&session);
    _exit(EXIT_SUCCESS);
}

void session_refuse(int link)
{
    session_report_end(&(struct session){link, .wait_status = COMMAND_NO_PROCESS});
}
