/* How the sandbox service and `tower-guard` work together. The guard is the part of a run that
 * keeps what the run writes from acting outside. It runs as the user, in the caller's view of the
 * files, as process 1 of a PID namespace that holds the sandbox's. So no run outlives its guard,
 * and the kernel tells the guard which changes are the run's: everyone else has process id 0. */
#pragma once

#include <limits.h>

/* What the guard keeps aside for PATH shows at ASIDE_INSIDE/PATH, in the sandbox only. A link or an
 * include that leads there works inside, and leads nowhere on the host. */
#define ASIDE_INSIDE "/run/tower-aside"

/* The descriptors that the guard starts with. Both sockets are SOCK_SEQPACKET. */
enum {
    GUARD_FD_PLAN = 3, /* A file from `tower run`, which the service does not read. */
    GUARD_FD_MOUNTS,   /* It sends a mount_order, and gets an int back: 0 or a negative errno. */
    GUARD_FD_NOTES,    /* It sends a guard_note. Shut down once the run's processes are gone. */
    GUARD_FD_FUSE,     /* /dev/fuse. It is mounted by the time the first order is read. */
    GUARD_FD_EVENTS,   /* A fanotify group with no marks, which reports folders and names. */
    GUARD_FD_END,
};

enum mount_order_kind {
    MOUNT_WAIT,     /* Does nothing. Its answer tells that the shares are in place. */
    MOUNT_VIEW,     /* Lays `node`, an entry of the guard's file system, over the path. */
    MOUNT_IN_PLACE, /* The path, and the folders above it, can no longer be renamed or removed. */
    MOUNT_OPEN,     /* The answer brings an O_PATH descriptor of the folder. */
    MOUNT_START,    /* The command may start. Orders go on while it runs. */
};

struct mount_order {
    enum mount_order_kind kind;
    char node[32];
    char spared[32];     /* A folder in the path that the view leaves uncovered. May be empty. */
    char path[PATH_MAX]; /* Inside the sandbox. No link in it is followed. */
};

enum guard_note_kind {
    NOTE_DISARMED, /* Something of the run's was kept from the host. It is logged. */
    NOTE_HIDDEN,   /* Something of the host's was kept from the run. */
    NOTE_DONE,     /* Its last look is over. If it ends without this, it has died. */
    NOTE_FAILED,   /* The guard gives up, for the reason in `what`. */
};

struct guard_note {
    enum guard_note_kind kind;
    char what[512];
    char path[PATH_MAX];
    char kept[PATH_MAX]; /* Where the run's version is. May be empty. */
};
