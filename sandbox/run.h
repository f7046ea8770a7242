/* What the keeper makes for its children, and what they say to each other. */
#pragma once

#include "common/ipc/packet.h"
#include "sandbox/identity.h"
#include "sandbox/origin.h"

struct kept_run {
    struct user_identity user;
    struct caller_origin origin;
    const char *token;

    int blueprint;       /* A file from the caller, which only the user's processes read. */
    int network, cgroup; /* The walls. */
    int memory, devpts;  /* Detached mounts: of the writable folders, and of the terminals. */
    int fuse;            /* /dev/fuse, which the mounter mounts and the guard serves. */
    int orders;          /* The mounter's end of GUARD_FD_MOUNTS. */
    int control;         /* The reaper's end of the first command's link. */
    int sockets;         /* The reaper's end of the link on which it hands out sockets. */
    int keeper;          /* The children's end of a socket for the messages below. */
};

/* To the keeper. */
struct news {
    enum news_kind {
        NEWS_BORN,           /* With a pidfd of the reaper. */
        NEWS_FAILED,         /* The command will not start, because of `error`. */
        NEWS_ENDED,          /* With the command's `wait_status`. */
        NEWS_ABANDONED,      /* `tower run` is gone. */
        NEWS_USER_NAMESPACE, /* One was refused. */
    } kind;
    int wait_status;
    struct error error;
};

/* From the keeper to the reaper. */
enum reaper_order {
    REAPER_EXEC, /* With the link of another command. */
    REAPER_STOP,
};

static inline void news_send(const struct kept_run *run, struct news news,
                             const struct fd_list *fds)
{
    packet_send(run->keeper, &news, sizeof(news), fds);
}

static inline _Noreturn void news_send_failure(const struct kept_run *run,
                                               const struct error *error)
{
    news_send(run, (struct news){NEWS_FAILED, .error = *error}, NULL);
    _exit(EXIT_FAILURE);
}
