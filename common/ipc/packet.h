/* Messages of a fixed size on a SOCK_SEQPACKET socket, with descriptors. Each function gives 0 or a
 * negative errno. */
#pragma once

#include "common/ipc/channel.h"

#define FD_LIST(...) (&(struct fd_list){{__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}) / sizeof(int)})

int packet_pair(int *one, int *other);

/* `fds` may be NULL, and stays the caller's. */
int packet_send(int socket, const void *packet, size_t size, const struct fd_list *fds);

/* -EPIPE at the end, and -EBADMSG for another size. With no `fds`, those that came are closed. */
int packet_receive(int socket, void *packet, size_t size, struct fd_list *fds);

static inline void auto_fd_list_close(struct fd_list *list)
{
    fd_list_close(list);
}
