#include "sandbox/reaper.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/wait.h>

#include "common/files/tree.h"
#include "sandbox/confine.h"
#include "sandbox/descriptors.h"
#include "sandbox/session.h"
#include "sandbox/socket_link.h"

struct reaper {
    struct kept_run *run;
    struct session session;
    int oom_score; /* Opened as root: a process that cannot be traced has no access to its own. */
    int refusals;  /* From confine_filter_calls(), or -1. */
    bool has_refused;
};

static int place(int tree, int stage, const char *path)
{
    AUTO(close) int target = tree < 0 ? -1 : tree_open(stage, path);

    return tree_place(tree, target);
}

/* The mounter is filling the stage meanwhile, as the caller likes. So root opens its file before
 * /proc is there, where the path could be made to lead to any other. */
static int mount_kernel_folders(struct reaper *reaper, int stage)
{
    AUTO(close) int proc = tree_new("proc", "", TREE_INERT | MOUNT_ATTR_NOEXEC);

    reaper->oom_score = proc < 0 ? -1 : openat(proc, "self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (reaper->oom_score < 0 || place(proc, stage, "/proc") < 0)
        return -1;

    AUTO(close) int sys = tree_new("sysfs", "", TREE_READ_ONLY | MOUNT_ATTR_NOEXEC);
    return place(sys, stage, "/sys");
}

static int begin_as_root(struct reaper *reaper, int stage, int *cue, struct error *error)
{
    struct kept_run *run = reaper->run;

    if (setns(run->network, CLONE_NEWNET) < 0 || unshare(CLONE_NEWCGROUP) < 0 ||
        sethostname(SANDBOX_HOSTNAME, strlen(SANDBOX_HOSTNAME)) < 0 ||
        mount_kernel_folders(reaper, stage) < 0 || fchdir(stage) < 0 || chroot(".") < 0)
        return error_set(error, errno, "cannot enter the sandbox's namespaces: %m");
    if (DESCRIPTORS_KEEP(&run->keeper, &run->control, &run->sockets, cue, &reaper->oom_score) < 0 ||
        origin_take_limits(&run->origin) < 0 || identity_become(&run->user, NO_CAPABILITY) < 0)
        return error_set(error, errno, "cannot become uid %u: %m", run->user.uid);
    return 0;
}

static int prepare(struct reaper *reaper, int stage, int cue, struct error *error)
{
    char workdir[PATH_MAX];
    int r = begin_as_root(reaper, stage, &cue, error)
                ?: confine_filter_calls(&reaper->refusals, error) ?: confine_sockets(error);

    if (r < 0)
        return r;
    if (packet_receive(cue, workdir, sizeof(workdir), NULL) < 0)
        return error_set(error, EPIPE, "the run's guard did not let the command start");
    close(cue);
    return chdir(workdir) < 0 ? error_set(error, errno, "cannot enter %s: %m", workdir) : 0;
}

/* A child inherits the score, so a lack of memory ends a command before it ends this process. */
static pid_t fork_expendable(const struct reaper *reaper)
{
    (void)!write(reaper->oom_score, "1000", 4);

    pid_t pid = fork();
    int reason = errno;

    if (pid != 0)
        (void)!write(reaper->oom_score, "0", 1);
    errno = reason;
    return pid;
}

static _Noreturn void finish(struct reaper *reaper, enum session_state state)
{
    /* In process 1 of a PID namespace, -1 stands for the rest of that namespace. */
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    news_send(reaper->run,
              (struct news){state == SESSION_ENDED ? NEWS_ENDED : NEWS_ABANDONED,
                            reaper->session.wait_status},
              NULL);
    session_report_end(&reaper->session);
    _exit(EXIT_SUCCESS);
}

static void hear_keeper(struct reaper *reaper)
{
    AUTO(fd_list_close) struct fd_list fds = {0};
    enum reaper_order order;

    if (packet_receive(reaper->run->keeper, &order, sizeof(order), &fds) < 0)
        _exit(EXIT_FAILURE);
    if (order == REAPER_STOP) {
        kill(-1, SIGTERM);
        kill(-1, SIGCONT);
    } else if (fds.count == 1) {
        pid_t leader = fork_expendable(reaper);

        if (leader == 0)
            session_lead(fds.fds[0]);
        if (leader < 0)
            session_refuse(fds.fds[0]);
    }
}

static void refuse_call(struct reaper *reaper)
{
    if (!reaper->has_refused)
        news_send(reaper->run, (struct news){NEWS_USER_NAMESPACE}, NULL);
    reaper->has_refused = true;
    confine_refuse(reaper->refusals);
}

_Noreturn void reaper_main(struct kept_run *run, int stage, int cue)
{
    struct reaper reaper = {run};
    struct session *session = &reaper.session;
    struct error error;

    clearenv();
    if (prepare(&reaper, stage, cue, &error) < 0)
        news_send_failure(run, &error);
    socket_link_open(run->sockets);
    if (session_open(session, run->control) < 0)
        finish(&reaper, SESSION_ABANDONED);

    enum session_state state = session_start(session, fork_expendable(&reaper));
    while (state == SESSION_RUNNING) {
        struct pollfd others[] = {
            {run->keeper, POLLIN}, {reaper.refusals, POLLIN}, {run->sockets, POLLIN}};

        state = session_take_turn(session, others);
        if (others[0].revents)
            hear_keeper(&reaper);
        if (others[1].revents & POLLIN)
            refuse_call(&reaper);
        if (others[2].revents)
            socket_link_serve(&run->sockets);
    }
    finish(&reaper, state);
}
