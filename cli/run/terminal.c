#include "cli/run/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "common/memory.h"

#define TERMINAL_FLAGS (O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)
#define LINE_MODES (ICANON | ECHO)

/* Opened anew, because O_NONBLOCK on the inherited descriptor would reach the caller's shell.
 * After su or sudo the device is another user's, and can be opened only as /dev/tty. Failing that,
 * a write may block. */
static int reopen(int fd)
{
    AUTO(free) char *path = xasprintf("/proc/self/fd/%d", fd);
    int own = open(path, TERMINAL_FLAGS);

    if (own < 0 && tcgetsid(fd) >= 0)
        own = open("/dev/tty", TERMINAL_FLAGS);
    return own < 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : own;
}

int terminal_open(struct terminal *terminal, int devpts, struct error *error)
{
    int output = isatty(STDOUT_FILENO)   ? STDOUT_FILENO
                 : isatty(STDERR_FILENO) ? STDERR_FILENO
                                         : STDIN_FILENO;

    terminal->inside = -1;
    pump_open(&terminal->keys, -1, -1);
    pump_open(&terminal->screen, -1, -1);
    if (!isatty(output))
        return 0;
    terminal->is_input = isatty(STDIN_FILENO);
    terminal->interactive = terminal->is_input && output == STDOUT_FILENO;

    int master = openat(devpts, "ptmx", TERMINAL_FLAGS);
    pump_open(&terminal->screen, master, reopen(output));
    pump_open(&terminal->keys, reopen(terminal->is_input ? STDIN_FILENO : output),
              fcntl(master, F_DUPFD_CLOEXEC, 0));
    if (terminal->screen.to < 0 || terminal->keys.to < 0 || unlockpt(master) < 0 ||
        (terminal->inside = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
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

/* With its input from elsewhere, a command may still prompt for a password or page on /dev/tty. */
static bool wants_keys(const struct terminal *terminal)
{
    struct termios inside;

    return terminal->is_input ||
           (tcgetattr(terminal->keys.to, &inside) == 0 &&
            (inside.c_lflag & LINE_MODES) != (terminal->callers_modes.c_lflag & LINE_MODES));
}

bool terminal_take(struct terminal *terminal)
{
    int fd = terminal->keys.from;

    if (fd < 0 || terminal->raw || !wants_keys(terminal))
        return false;

    pid_t foreground = tcgetpgrp(fd);
    if (foreground > 0 && foreground != getpgrp())
        return true;
    if (tcgetattr(fd, &terminal->callers_modes) < 0)
        return false;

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
    pump_close(&terminal->screen);
}
