#include "sandbox/mounter.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/files/tree.h"
#include "common/wire/guard_link.h"
#include "sandbox/blueprint.h"
#include "sandbox/descriptors.h"
#include "sandbox/reaper.h"

struct mounter {
    struct kept_run *run;
    struct stage stage;
    int reaper; /* A pidfd. */
    int cue;    /* The reaper waits here for the name of the working folder. */
};

static int start_reaper(struct mounter *mounter, struct error *error)
{
    /* Born in the cgroup: moving there afterwards would wait for an RCU grace period. */
    struct clone_args birth = {
        .flags = CLONE_INTO_CGROUP | CLONE_PIDFD | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS,
        .pidfd = (uintptr_t)&mounter->reaper,
        .exit_signal = SIGCHLD,
        .cgroup = mounter->run->cgroup,
    };
    AUTO(close) int cue = -1;
    pid_t pid =
        packet_pair(&mounter->cue, &cue) < 0 ? -1 : syscall(SYS_clone3, &birth, sizeof(birth));

    if (pid < 0)
        return error_set(error, errno,
                         "cannot make the sandbox's namespaces: %m. Check the host with "
                         "`sudo tower doctor`");
    if (pid == 0)
        reaper_main(mounter->run, mounter->stage.root, cue);
    news_send(mounter->run, (struct news){NEWS_BORN}, FD_LIST(mounter->reaper));
    return 0;
}

static int begin_as_root(struct mounter *mounter, struct error *error)
{
    struct kept_run *run = mounter->run;
    struct stage *stage = &mounter->stage;

    if (origin_enter(&run->origin) < 0 || stage_raise(stage, &run->user) < 0)
        return error_set(error, errno, "cannot make the sandbox's root folder: %m");
    if (start_reaper(mounter, error) < 0)
        return -1;
    if (DESCRIPTORS_KEEP(&run->keeper, &run->blueprint, &run->memory, &run->devpts, &run->fuse,
                         &run->orders, &stage->root, &stage->wings, &mounter->reaper,
                         &mounter->cue) < 0 ||
        identity_become(&run->user, CAP_SYS_ADMIN) < 0)
        return error_set(error, errno, "cannot become uid %u: %m", run->user.uid);
    return 0;
}

/* Gives a descriptor for MOUNT_OPEN and else 0; or -1, with errno set. */
static int carry_out(struct mounter *mounter, const struct mount_order *order)
{
    switch (order->kind) {
    case MOUNT_WAIT:
        return 0;
    case MOUNT_VIEW:
        return stage_lay_view(&mounter->stage, order->node, order->path, order->spared);
    case MOUNT_IN_PLACE:
        return stage_hold(&mounter->stage, order->path);
    case MOUNT_OPEN:
        return tree_open(mounter->stage.root, order->path);
    case MOUNT_START:
        errno = -packet_send(mounter->cue, mounter->stage.workdir, PATH_MAX, NULL);
        auto_close(&mounter->cue);
        return errno ? -1 : 0;
    }
    errno = EINVAL;
    return -1;
}

static void serve_guard(struct mounter *mounter)
{
    int orders = mounter->run->orders;
    struct pollfd waits[] = {{mounter->reaper, POLLIN}, {orders, POLLIN}};
    struct mount_order order;

    while (poll(waits, ARRAY_LEN(waits), -1) > 0 && !waits[0].revents &&
           packet_receive(orders, &order, sizeof(order), NULL) == 0) {
        order.node[sizeof(order.node) - 1] = '\0';
        order.spared[sizeof(order.spared) - 1] = '\0';
        order.path[sizeof(order.path) - 1] = '\0';

        int result = carry_out(mounter, &order);
        int answer = result < 0 ? -errno : 0;
        AUTO(close) int opened = result > 0 ? result : -1;

        packet_send(orders, &answer, sizeof(answer), opened < 0 ? NULL : FD_LIST(opened));
    }
}

int mounter_start(struct kept_run *run, struct error *error)
{
    struct mounter mounter = {run};
    pid_t pid = fork();

    if (pid != 0)
        return pid < 0 ? error_set(error, errno, "cannot start the run's mounter: %m") : 0;
    umask(0);
    if (begin_as_root(&mounter, error) < 0 || blueprint_build(&mounter.stage, run, error) < 0)
        news_send_failure(run, error);
    serve_guard(&mounter);
    _exit(EXIT_SUCCESS);
}
