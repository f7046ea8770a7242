/* tower-sandbox: all of `tower run` that needs root. The processes of one run:
 *
 *   listener (main.c)       root             refuses strangers, and forks for each connection
 *   `- keeper (keeper.c)    root, then with no capability   owns the run from its walls to its row
 *      |- tower-guard       the user         process 1 of an outer PID namespace
 *      `- mounter           the user, with CAP_SYS_ADMIN    builds and changes what the run sees
 *         `- reaper         the user         process 1 of the sandbox
 *            `- the command
 *
 * Root reads only the caller's short requests. It opens no path that a caller names. */
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/files/path.h"
#include "common/host/service.h"
#include "common/net/socket.h"
#include "sandbox/visit.h"

#define MAX_VISITS_OF_A_USER 128
#define ACCEPT_PAUSE (100 * MSEC)
#define EXIT_USAGE 2

static const char usage[] =
    "Usage: tower-sandbox [--dir DIR]\n"
    "\n"
    "Makes the sandboxes of `tower run` for root and for the users whom tower.yaml lists.\n"
    "Runs go on when it stops. `tower up` starts it.\n";

struct sandbox_service {
    struct layout layout;
    struct config *config;
    struct stat config_file;
    int socket, signals, guard_program;
    struct visitor {
        pid_t pid;
        uid_t uid;
    } * visitors;
    size_t visitor_count;
};

/* A reload replaces the file, so a look at it keeps this service in step with the others. */
static int refresh_config(struct sandbox_service *listener, struct error *error)
{
    const struct stat *known = &listener->config_file;
    struct config *config;
    struct stat file = {0};

    if (stat(listener->layout.applied, &file) == 0 && file.st_ino == known->st_ino &&
        memcmp(&file.st_ctim, &known->st_ctim, sizeof(file.st_ctim)) == 0)
        return 0;

    int r = config_load_applied(&listener->layout, &config, error);
    if (r < 0)
        return r;
    if (listener->config)
        config_free(listener->config);
    listener->config = config;
    listener->config_file = file;
    return 0;
}

static bool is_listed(const struct config *config, const struct caller *caller)
{
    for (size_t i = 0; i < config->operator_count; i++)
        if (operator_serves(&config->operators[i], caller))
            return true;
    return caller->uid == 0 || user_list_has(&config->admins, caller);
}

static int admit(struct sandbox_service *listener, int fd, struct caller *caller,
                 struct error *error)
{
    size_t held = 0;

    if (caller_read(fd, caller) < 0 || caller_is_confined(fd))
        return error_set_code(error, EPERM, "forbidden",
                              "Tower takes no calls from a sandbox or a pinned cgroup. Run the "
                              "command outside it.");

    int r = refresh_config(listener, error);
    if (r < 0)
        return r;
    if (!is_listed(listener->config, caller))
        return error_set_code(error, EPERM, "forbidden",
                              "no operator lists you (uid %u). " HOW_TO_BE_LISTED, caller->uid);

    for (size_t i = 0; i < listener->visitor_count; i++)
        held += listener->visitors[i].uid == caller->uid;
    if (caller->uid != 0 && held >= MAX_VISITS_OF_A_USER)
        return error_set_code(error, EAGAIN, "too_many",
                              "you have %zu runs and requests open, which is the most for one "
                              "user. End a `tower run` first.",
                              held);
    return 0;
}

static void accept_visit(struct sandbox_service *listener)
{
    int fd = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct visit visit = {&listener->layout, .guard_program = listener->guard_program};

    if (fd < 0) {
        usleep(errno == EAGAIN ? 0 : ACCEPT_PAUSE);
        return;
    }
    call_open(&visit.call, fd);

    int r = admit(listener, fd, &visit.caller, &visit.call.error);
    pid_t pid = r < 0 ? -1 : fork();
    if (pid == 0) {
        close(listener->socket);
        close(listener->signals);
        setsid();
        visit.config = listener->config;
        visit_serve(&visit);
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0 && r == 0)
        error_format(&visit.call.error, errno, "", "the sandbox service cannot fork: %m");
    if (pid < 0)
        call_refuse(&visit.call); /* One line always fits into a new socket. */
    else
        *ARRAY_PUSH(listener->visitors, listener->visitor_count) =
            (struct visitor){pid, visit.caller.uid};
    call_close(&visit.call);
    caller_release(&visit.caller);
}

static void reap_visitors(struct sandbox_service *listener)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (size_t i = 0; i < listener->visitor_count; i++)
            if (listener->visitors[i].pid == pid)
                listener->visitors[i] = listener->visitors[--listener->visitor_count];
}

static void serve(struct sandbox_service *listener)
{
    struct signalfd_siginfo info;

    sd_notify(0, "READY=1");
    for (;;) {
        struct pollfd waits[] = {{listener->signals, POLLIN}, {listener->socket, POLLIN}};

        poll(waits, ARRAY_LEN(waits), -1);
        if (read(listener->signals, &info, sizeof(info)) > 0 && info.ssi_signo != SIGCHLD)
            return;
        reap_visitors(listener);
        if (waits[1].revents)
            accept_visit(listener);
    }
}

static int prepare(struct sandbox_service *listener, struct error *error)
{
    struct layout *layout = &listener->layout;
    AUTO(free) char *guard = path_of_program("tower-guard");
    AUTO(close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    sigset_t awaited;

    if (geteuid() != 0)
        return error_set(error, EPERM, "the sandbox service needs root. Start it with `tower up`.");
    /* Held open, so that after an upgrade this service goes on with the guard of its version. */
    listener->guard_program = open(guard, O_PATH | O_CLOEXEC);
    if (listener->guard_program < 0)
        return error_set(error, errno, "cannot open %s: %m. It belongs beside `tower`.", guard);

    int r = service_prepare(SERVICE_SANDBOX, layout, error) ?: refresh_config(listener, error);
    if (r < 0)
        return r;
    sigprocmask(SIG_BLOCK, NULL, &awaited);
    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    listener->signals = signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK);
    if (listener->signals < 0 || dup2(null, STDIN_FILENO) < 0 ||
        folder_make(layout->keepers, 0700) < 0)
        return error_set(error, errno, "cannot prepare %s: %m", layout->keepers);
    listener->socket = socket_listen_unix(layout->socket_of[SERVICE_SANDBOX], 0666, -1, error);
    return listener->socket < 0 ? listener->socket : 0;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"dir", required_argument, NULL, 'd'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {0}};
    static struct sandbox_service listener;
    const char *dir = NULL;
    struct error error;

    for (int option;
         (option = getopt_long(argc, argv, "", options, NULL)) != -1 || optind < argc;) {
        if (option == 'h' || option == 'v')
            return fputs(option == 'h' ? usage : "tower-sandbox " TOWER_VERSION "\n", stdout) < 0;
        if (option != 'd') {
            fputs(usage, stderr);
            return EXIT_USAGE;
        }
        dir = optarg;
    }
    layout_init(&listener.layout, dir);
    if (prepare(&listener, &error) < 0)
        return service_fail(&error);
    serve(&listener);
    return EXIT_SUCCESS;
}
