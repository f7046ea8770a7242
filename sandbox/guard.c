#include "sandbox/guard.h"

#include <fcntl.h>
#include <linux/securebits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/fanotify.h>
#include <sys/prctl.h>

#include "common/base/text.h"
#include "common/wire/guard_link.h"
#include "sandbox/descriptors.h"

#define MAX_NOTES_OF_A_KIND 200
#define MAX_BYTES_OF_HIDDEN (32 * 1024) /* They travel in one call to the agent. */
#define UNUSED_UIDS 0xf0000000U         /* Far above what accounts and containers are given. */
#define EVENT_FLAGS                                                                                \
    (FAN_CLASS_NOTIF | FAN_REPORT_DFID_NAME | FAN_UNLIMITED_QUEUE | FAN_UNLIMITED_MARKS |          \
     FAN_NONBLOCK)

static _Noreturn void give_up(int notes, const char *step, const char *remedy)
{
    struct guard_note note = {NOTE_FAILED};

    snprintf(note.what, sizeof(note.what), "cannot %s: %s%s", step, strerror(errno), remedy);
    packet_send(notes, &note, sizeof(note), NULL);
    _exit(EXIT_FAILURE);
}

/* With CAP_SYS_ADMIN, so that events carry pids. Linux allows each uid 128 groups, root too, so
 * this one is counted against a uid that nobody else has. */
static int open_events(pid_t keeper)
{
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 || seteuid(UNUSED_UIDS + keeper) < 0)
        return -1;

    int events = fanotify_init(EVENT_FLAGS, O_RDONLY | O_CLOEXEC);
    return events < 0 || seteuid(0) < 0 || prctl(PR_SET_SECUREBITS, 0) < 0 ? -1 : events;
}

static _Noreturn void become_guard(int program, struct kept_run *run, int orders, int notes,
                                   pid_t keeper)
{
    int events = open_events(keeper);
    sigset_t none;

    if (events < 0)
        give_up(notes, "watch the run's files with fanotify", ". The kernel needs CONFIG_FANOTIFY");
    /* The user can trace their guard, so it gets their network and not the service's. */
    if (setns(run->origin.network, CLONE_NEWNET) < 0 || origin_enter(&run->origin) < 0 ||
        identity_become(&run->user, NO_CAPABILITY) < 0)
        give_up(notes, "become the user", "");
    if (DESCRIPTORS_KEEP(&run->blueprint, &orders, &notes, &run->fuse, &events, &program) < 0)
        give_up(notes, "hand the guard its descriptors", "");
    for (int fd = GUARD_FD_PLAN; fd < GUARD_FD_END; fd++)
        fcntl(fd, F_SETFD, 0);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    fexecve(program, (char *[]){"tower-guard", NULL}, (char *[]){NULL});
    give_up(notes, "start tower-guard", ". Every user must be allowed to execute it");
}

int guard_start(struct guard_process *guard, int program, struct kept_run *run, struct error *error)
{
    AUTO(close) int orders = -1;
    AUTO(close) int notes = -1;

    *guard = (struct guard_process){-1, json_array(), json_array()};
    run->fuse = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (run->fuse < 0)
        return error_set(error, errno,
                         "cannot open /dev/fuse: %m. Load the module with `sudo modprobe fuse`, or "
                         "give this container the device");

    pid_t keeper = getpid(), pid = -1;
    if (packet_pair(&run->orders, &orders) < 0 || packet_pair(&guard->notes, &notes) < 0 ||
        unshare(CLONE_NEWPID) < 0 || (pid = fork()) < 0)
        return error_set(error, errno,
                         "cannot make the sandbox's namespaces: %m. Check the host with "
                         "`sudo tower doctor`");
    if (pid == 0)
        become_guard(program, run, orders, notes, keeper);
    return 0;
}

static json_t *text_of(const char *field, size_t size)
{
    return text_to_json((struct slice){field, strnlen(field, size)});
}

/* The guard is the user's process, so a note is anybody's text. */
void guard_hear(struct guard_process *guard)
{
    struct guard_note note;
    bool died = packet_receive(guard->notes, &note, sizeof(note), NULL) < 0;

    if (died && !*guard->failure.message)
        error_format(&guard->failure, 0, "",
                     "the run's guard (tower-guard) died, and the run with it. Check what it left "
                     "in the working folder");
    if (died || note.kind == NOTE_DONE) {
        auto_close(&guard->notes);
        return;
    }
    if (note.kind == NOTE_FAILED) {
        error_format(&guard->failure, 0, "", "%.*s", (int)sizeof(note.what), note.what);
        return;
    }

    json_t *list = note.kind == NOTE_HIDDEN ? guard->hidden : guard->disarmed;
    json_array_append_new(list,
                          json_pack("{s:o,s:o,s:o*}", "path", text_of(note.path, sizeof(note.path)),
                                    "what", text_of(note.what, sizeof(note.what)), "kept",
                                    *note.kept ? text_of(note.kept, sizeof(note.kept)) : NULL));
    if (json_array_size(list) > MAX_NOTES_OF_A_KIND ||
        (list == guard->hidden && json_dumpb(list, NULL, 0, 0) > MAX_BYTES_OF_HIDDEN)) {
        json_array_remove(list, json_array_size(list) - 1);
        guard->left_out++;
    }
}

void guard_blame(struct guard_process *guard, struct error *error)
{
    if (poll(&(struct pollfd){guard->notes, POLLIN}, 1, 0) > 0)
        guard_hear(guard);
    if (*guard->failure.message)
        *error = guard->failure;
}
