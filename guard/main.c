/* tower-guard keeps what a run writes from acting outside it. The sandbox service starts one for
 * each run; see common/wire/guard_link.h.
 *
 *   watch/   finds what matters in the shared folders, at the start and as they change
 *   view/    a file system, laid over what is the user's, that keeps the run's changes aside
 *   held/    which paths the host obeys, and which hold secrets
 *   git/     what git obeys, and how a repository that the run makes is disarmed
 *   cover/   the mounts of the view, and the folder of what is kept aside */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/wire/guard_link.h"
#include "guard/base/company.h"
#include "guard/base/notes.h"
#include "guard/base/plan.h"
#include "guard/base/rounds.h"
#include "guard/cover/aside.h"
#include "guard/cover/budget.h"
#include "guard/cover/lone_files.h"
#include "guard/cover/mounts.h"
#include "guard/git/config_view.h"
#include "guard/git/disarm.h"
#include "guard/view/overlay.h"
#include "guard/view/server.h"
#include "guard/watch/autorun.h"
#include "guard/watch/events.h"
#include "guard/watch/examine.h"
#include "guard/watch/folders.h"
#include "guard/watch/listings.h"
#include "guard/watch/repositories.h"

static int begin(struct error *error)
{
    struct rlimit files;

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    umask(0); /* The kernel has applied the run's own to what comes through the view. */

    if (plan_read(GUARD_FD_PLAN, error) < 0 || server_open(error) < 0)
        return -1;
    mounts_init(server_step);
    company_join();
    listings_load();
    events_take();
    examine_shares(BY_USER);
    autorun_restore();
    folders_end_survey();
    if (mounts_await(folders_mark_some, error) < 0 || lone_files_watch(error) < 0)
        return -1;
    if (aside_folder(false) >= 0)
        cover_show_aside();
    events_take();
    return notes_tell_of_failure() ? -1 : mounts_start(error);
}

/* The view waits for the watch, so no change to an index overtakes the repository that it names. */
static void serve(void)
{
    struct pollfd waits[] = {
        {GUARD_FD_NOTES, POLLIN},
        {GUARD_FD_EVENTS, POLLIN},
        {GUARD_FD_FUSE, POLLIN},
        {lone_files_descriptor(), POLLIN},
    };
    bool is_marking = true;

    while (!notes_tell_of_failure()) {
        if (poll(waits, ARRAY_LEN(waits), is_marking ? 0 : rounds_timeout()) < 0 ||
            waits[0].revents)
            return;
        budget_check();
        events_were_awaited();
        if (waits[1].revents)
            events_take();
        if (waits[3].revents)
            lone_files_save();
        is_marking = is_marking && folders_mark_some();
        if (waits[2].revents && !is_marking && !server_step())
            waits[2].fd = -1;
        if (rounds_timeout() == 0)
            rounds_make(events_take, false);
    }
}

/* They are mostly gone by now, but not if the keeper has died or the guard gives up. A process that
 * is killed still closes its files in the view. */
static void end_processes(void)
{
    struct pollfd waits[] = {{GUARD_FD_FUSE, POLLIN}, {GUARD_FD_MOUNTS, 0}};

    kill(-1, SIGKILL);
    for (bool busy = true; busy;) {
        bool mounter_lives = waits[1].fd >= 0;
        bool children_live = waitpid(-1, NULL, WNOHANG) >= 0;

        poll(waits, ARRAY_LEN(waits), mounter_lives || children_live ? 1 : 0);
        if (waits[0].revents && !server_step())
            waits[0].fd = -1;
        if (waits[1].revents)
            waits[1].fd = -1;
        busy = mounter_lives || children_live || waits[0].revents;
    }
}

static void finish(void)
{
    events_take();
    folders_check_waiting();
    rounds_make(events_take, true);
    repositories_finish();
    lone_files_finish();
    config_report();
    overlay_report();
    disarm_remove_links();
    covers_finish();
    listings_save();
}

int main(void)
{
    struct error error = {0};

    /* Anywhere else, kill(-1) would end all of the user's processes. */
    if (getpid() != 1 || prctl(PR_SET_DUMPABLE, 0) < 0) {
        fputs("tower-guard is started by `tower run`, and has no use by itself\n", stderr);
        return EXIT_FAILURE;
    }
    setenv("PATH", "/usr/bin:/usr/local/bin", 1);
    if (begin(&error) < 0) {
        note_failure(&error);
        covers_finish();
        return EXIT_FAILURE;
    }
    serve();
    end_processes();
    finish();
    note_done(); /* The exit takes long, as it waits for the kernel to drop each mark. */
    return EXIT_SUCCESS;
}
