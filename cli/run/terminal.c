#include "cli/run/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "common/base/memory.h"

#define TERMINAL_FLAGS (O_RDWR | O_NOCTTY | O_CLOEXEC)
#define LINE_MODES (ICANON | ECHO)

/* Opened anew, because O_NONBLOCK on the inherited descriptor would reach the caller's shell.
 * After su or sudo the device is another user's, and can be opened only as /dev/tty. Failing that,
 * it blocks as the caller's does. */
static int reopen(int fd, int flags)
{
    AUTO(free) char *path = xasprintf("/proc/self/fd/%d", fd);
    int own = open(path, TERMINAL_FLAGS | flags);

    if (own < 0 && tcgetsid(fd) >= 0)
        own = open("/dev/tty", TERMINAL_FLAGS | flags);
    return own < 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : own;
}

/* Some shells make their pipes of sockets. */
static bool leads_to_program(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

int terminal_open(struct terminal *terminal, int devpts, struct error *error)
{
    int output = isatty(STDOUT_FILENO)   ? STDOUT_FILENO
                 : isatty(STDERR_FILENO) ? STDERR_FILENO
                                         : STDIN_FILENO;

    terminal->inside = terminal->probe = -1;
    terminal->screen = SCREEN_CLOSED;
    pump_open(&terminal->keys, -1, -1);
    if (!isatty(output))
        return 0;
    terminal->is_input = isatty(STDIN_FILENO);
    terminal->interactive = terminal->is_input && output == STDOUT_FILENO;
    terminal->piped = leads_to_program(STDOUT_FILENO);

    int master = openat(devpts, "ptmx", TERMINAL_FLAGS | O_NONBLOCK);
    if (master >= 0)
        pump_open(&terminal->keys, reopen(terminal->is_input ? STDIN_FILENO : output, O_NONBLOCK),
                  fcntl(master, F_DUPFD_CLOEXEC, 0));
    terminal->keys.answers = &terminal->answers;
    if (master < 0 || screen_open(&terminal->screen, master, reopen(output, 0)) < 0 ||
        terminal->keys.to < 0 || unlockpt(master) < 0 ||
        (terminal->inside = ioctl(master, TIOCGPTPEER, TERMINAL_FLAGS)) < 0 ||
        (terminal->probe = ioctl(master, TIOCGPTPEER, TERMINAL_FLAGS | O_NONBLOCK)) < 0 ||
        tcgetattr(terminal->keys.from, &terminal->callers_modes) < 0)
        return error_set(error, errno, "cannot make a terminal for the sandbox: %m");

    /* Other programs of a pipeline print too, so there the caller's side formats the lines. */
    struct termios modes = terminal->callers_modes;
    if (!terminal->interactive)
        modes.c_oflag &= ~OPOST;
    tcsetattr(master, TCSANOW, &modes);
    terminal_copy_size(terminal);
    return 0;
}

/* The kernel lets one reader at a time wait on a terminal, and turns away even an empty read. */
static bool command_waits_for_keys(const struct terminal *terminal)
{
    return read(terminal->probe, &(char){0}, 0) < 0 && errno == EAGAIN;
}

/* Where a pager or a password prompt has the keyboard, its modes are other than these. */
static bool has_typed_line(int fd)
{
    struct pollfd typed = {fd, POLLIN};
    struct termios modes;

    return tcgetattr(fd, &modes) == 0 && (modes.c_lflag & LINE_MODES) == LINE_MODES &&
           poll(&typed, 1, 0) > 0 && typed.revents == POLLIN;
}

/* With its input from elsewhere, a command may still prompt for a password or page on /dev/tty. */
static bool wants_keys(const struct terminal *terminal)
{
    struct termios inside;

    if (terminal->is_input && (!terminal->piped || command_waits_for_keys(terminal) ||
                               has_typed_line(terminal->keys.from)))
        return true;
    return tcgetattr(terminal->keys.to, &inside) == 0 &&
           (inside.c_lflag & LINE_MODES) != (terminal->callers_modes.c_lflag & LINE_MODES);
}

/* Read as lines, since a change of modes would turn a typed end of input into a NUL. */
static void relay_typed_lines(struct terminal *terminal)
{
    char line[4096];

    for (ssize_t count; has_typed_line(terminal->keys.from) &&
                        (count = read(terminal->keys.from, line, sizeof(line) - 1)) >= 0;) {
        size_t len = answer_filter_apply(&terminal->answers, line, count);

        if (count == 0)
            line[len++] = (char)terminal->callers_modes.c_cc[VEOF];
        (void)!write(terminal->keys.to, line, len);
    }
}

bool terminal_take(struct terminal *terminal)
{
    int fd = terminal->keys.from;

    if (fd < 0 || terminal->raw)
        return false;
    if (!wants_keys(terminal))
        return terminal->is_input;

    pid_t foreground = tcgetpgrp(fd);
    if (foreground > 0 && foreground != getpgrp())
        return true;
    if (tcgetattr(fd, &terminal->callers_modes) < 0)
        return false;
    relay_typed_lines(terminal);

    struct termios modes = terminal->callers_modes;
    cfmakeraw(&modes);
    if (!terminal->interactive)
        modes.c_oflag = terminal->callers_modes.c_oflag;
    terminal->raw = tcsetattr(fd, TCSANOW, &modes) == 0;
    terminal_copy_size(terminal);
    return false;
}

/* Input that is still waiting is dropped. It may be the terminal's answer to a query that the
 * command printed, which the caller's shell would take as typed. */
void terminal_give_back(struct terminal *terminal)
{
    pid_t foreground = tcgetpgrp(terminal->keys.from);

    if (terminal->raw && (foreground <= 0 || foreground == getpgrp()))
        tcsetattr(terminal->keys.from, TCSAFLUSH, &terminal->callers_modes);
    terminal->raw = false;
}

void terminal_copy_size(const struct terminal *terminal)
{
    struct winsize size;

    if (ioctl(terminal->keys.from, TIOCGWINSZ, &size) == 0)
        ioctl(terminal->keys.to, TIOCSWINSZ, &size);
}

void terminal_relay_keys(struct terminal *terminal)
{
    const cc_t *special = terminal->callers_modes.c_cc;
    struct slice typed = pump_step(&terminal->keys);

    if (typed.len == 0)
        return;
    cc_t last = typed.ptr[typed.len - 1];
    terminal->typed_signal = last == special[VINTR]   ? SIGINT
                             : last == special[VQUIT] ? SIGQUIT
                             : last == special[VSUSP] ? SIGTSTP
                                                      : 0;
}

void terminal_close(struct terminal *terminal)
{
    terminal_give_back(terminal);
    pump_close(&terminal->keys);
    screen_close(&terminal->screen);
    auto_close(&terminal->probe);
}
