/* Who is at the other end of a UNIX socket, as the kernel noted when it connected. Nothing here
 * looks a process up by its pid, which may have been reused, or belong to another namespace. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A socket option ("Tow?") that no kernel knows, and that the BPF wall of every pin answers. */
#define CONFINED_SOCKET_OPTION 0x546f773f

struct caller {
    pid_t pid; /* 0 if it is in a PID namespace that this process cannot see. */
    uid_t uid;
    gid_t gid;
    gid_t *groups; /* The supplementary ones. */
    size_t group_count;
};

/* `fd` is a socket that accept() gave. */
int caller_read(int fd, struct caller *caller);

/* This process, as a service would see it. */
void caller_self(struct caller *caller);

void caller_release(struct caller *caller);

static inline void auto_caller_release(struct caller *caller)
{
    caller_release(caller);
}

/* Whether it connected from a sandbox, a pinned cgroup or a cgroup below one, of any instance. A
 * pin that came after the connection counts too. True if that cannot be told. */
bool caller_is_confined(int fd);
