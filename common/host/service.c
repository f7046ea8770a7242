#include "common/host/service.h"

#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "common/base/log.h"
#include "common/files/file.h"

static enum service adopter;

static int adopt_entry(const char *path, const struct stat *found, int type, struct FTW *walk)
{
    (void)type, (void)walk;

    /* A second link could be one that the old owner made to somebody else's file. */
    if (!S_ISDIR(found->st_mode) && found->st_nlink > 1)
        return 0;
    return lchown(path, service_uid(adopter), service_gid(adopter));
}

/* The owner differs on the first start, after a restore, and once a package has made accounts.
 * The folder itself changes hands last, so an interrupted walk is taken up again. */
static int own_folder(enum service service, const char *path, mode_t mode, struct error *error)
{
    struct stat found;
    int r = folder_make(path, mode);

    if (r < 0)
        return error_set(error, -r, "cannot make %s: %m. Run `tower up` as root.", path);
    if (geteuid() != 0)
        return 0;

    adopter = service;
    if (stat(path, &found) < 0 || (found.st_uid != service_uid(service) &&
                                   nftw(path, adopt_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT)))
        return error_set(error, errno, "cannot give %s to uid %u: %m", path, service_uid(service));
    return 0;
}

void service_hold_signals(void)
{
    sigset_t ending;

    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static void prepare_process(void)
{
    struct rlimit files;

    service_hold_signals();
    umask(0077);

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    if (!getenv("JOURNAL_STREAM"))
        log_add_timestamps();
}

int service_prepare(enum service service, struct layout *layout, struct error *error)
{
    prepare_process();
    for (enum service each = 0; each < SERVICE_COUNT; each++)
        service_uid(each); /* While the user database is in reach. */

    int r = layout_enter(layout);
    if (r < 0)
        return error_set(error, -r, "cannot enter %s: %m. Make it with `tower init`.", layout->dir);
    r = own_folder(service, layout->run_of[service], 0711, error);
    if (r < 0)
        return r;
    return own_folder(service, layout->state_of[service], 0700, error);
}

static int become(uid_t uid, gid_t gid)
{
    /* Without CAP_SETPCAP, as in a container, the bounding set was cut by whoever started us. */
    for (cap_value_t each = 0; each < cap_max_bits(); each++)
        if (cap_drop_bound(each) < 0 && errno != EPERM)
            return -errno;
    if (setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return -errno;
    return 0;
}

int service_drop_privileges(enum service service, struct error *error)
{
    int parent_death_signal = 0;
    int r = 0;

    prctl(PR_GET_PDEATHSIG, &parent_death_signal);
    if (geteuid() == 0)
        r = become(service_uid(service), service_gid(service));
    if (r < 0)
        return error_set(error, -r,
                         "cannot become uid %u: %m. Start the service with CAP_SETUID and "
                         "CAP_SETGID, or as that user.",
                         service_uid(service));

    /* Changing user resets both the death signal and dumpability. */
    cap_t none = cap_init();
    if (cap_set_proc(none) < 0 || prctl(PR_SET_PDEATHSIG, parent_death_signal) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}) < 0)
        r = error_set(error, errno, "cannot drop privileges: %m");
    cap_free(none);
    return r;
}

int service_run(sd_event *loop, struct error *error)
{
    /* With no handler, a signal ends the loop. */
    int r = sd_event_add_signal(loop, NULL, SIGTERM, NULL, NULL);

    if (r >= 0)
        r = sd_event_add_signal(loop, NULL, SIGINT, NULL, NULL);
    if (r >= 0) {
        sd_notify(0, "READY=1");
        r = sd_event_loop(loop);
    }
    return r < 0 ? error_set(error, -r, "the event loop failed: %m") : 0;
}

int service_fail(const struct error *error)
{
    log_error("%s", error->message);
    sd_notifyf(0, "STATUS=%s", error->message);
    return EXIT_FAILURE;
}
