#include "cli/screen/escort.h"

#include <fcntl.h>
#include <pty.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "cli/base/process.h"
#include "cli/screen/screen.h"

static int spawn(const char *const *argv, int inside, const sigset_t *mask, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    posix_spawn_file_actions_init(&actions);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            posix_spawn_file_actions_adddup2(&actions, inside, fd);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    int r = -posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return r;
}

/* Gives whether that changed it. */
static bool copy_size(const struct screen *screen)
{
    struct winsize outer = {0}, inner = {0};

    return ioctl(screen->to, TIOCGWINSZ, &outer) == 0 &&
           ioctl(screen->from, TIOCGWINSZ, &inner) == 0 &&
           memcmp(&outer, &inner, sizeof(outer)) != 0 &&
           ioctl(screen->from, TIOCSWINSZ, &outer) == 0;
}

/* Gives the end to print to. The caller's terminal still formats the lines. */
static int open_private_terminal(struct screen *screen, int callers)
{
    int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    struct termios modes;

    if (screen_open(screen, master, fcntl(callers, F_DUPFD_CLOEXEC, 0)) < 0 ||
        unlockpt(master) < 0 || tcgetattr(callers, &modes) < 0)
        return -1;
    modes.c_oflag &= ~OPOST;
    tcsetattr(master, TCSANOW, &modes);
    copy_size(screen);
    return ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
}

static void hear_signal(const struct screen *screen, int signals, pid_t pid)
{
    struct signalfd_siginfo info;

    if (read(signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCHLD)
        return;
    if (info.ssi_signo == SIGWINCH) {
        if (copy_size(screen))
            kill(0, SIGWINCH); /* The program may have asked before the size was there. */
    } else if (info.ssi_code != SI_KERNEL) { /* What was typed has reached it too. */
        kill(pid, (int)info.ssi_signo);
    }
}

static int relay(struct screen *screen, int signals, pid_t pid)
{
    int status = 0;
    pid_t ended;

    while ((ended = waitpid(pid, &status, WNOHANG)) == 0) {
        struct pollfd waits[] = {{signals, POLLIN}, screen_wait(screen)};

        poll(waits, ARRAY_LEN(waits), -1);
        if (waits[0].revents)
            hear_signal(screen, signals, pid);
        if (waits[1].revents)
            screen_step(screen);
    }
    if (ended < 0)
        return -errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int escort_run(const char *const *argv)
{
    static const int caught[] = {SIGCHLD, SIGWINCH, SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    int callers = isatty(STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO;
    struct screen screen = SCREEN_CLOSED;
    sigset_t mask, callers_mask;
    pid_t pid = -1;

    if (!isatty(callers))
        return process_run(argv, NULL);
    sigemptyset(&mask);
    for (size_t i = 0; i < ARRAY_LEN(caught); i++)
        sigaddset(&mask, caught[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &mask, &callers_mask);

    AUTO(close) int signals = signalfd(-1, &mask, SFD_CLOEXEC);
    AUTO(close) int inside = signals < 0 ? -1 : open_private_terminal(&screen, callers);
    int r = inside < 0 ? -errno : spawn(argv, inside, &callers_mask, &pid);

    if (r == 0)
        r = relay(&screen, signals, pid);
    for (screen_drain(&screen); screen_is_open(&screen); screen_drain(&screen))
        poll((struct pollfd[]){screen_wait(&screen)}, 1, -1);
    sigprocmask(SIG_SETMASK, &callers_mask, NULL);
    return r;
}
