#include "common/ipc/packet.h"

int packet_pair(int *one, int *other)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    *one = ends[0];
    *other = ends[1];
    return 0;
}

int packet_send(int socket, const void *packet, size_t size, const struct fd_list *fds)
{
    AUTO(buffer_release) struct buffer out = {0};

    buffer_append(&out, (struct slice){packet, size});
    return channel_write(&(struct channel){socket}, &out, fds);
}

int packet_receive(int socket, void *packet, size_t size, struct fd_list *fds)
{
    AUTO(buffer_release) struct buffer in = {0};
    ssize_t got;

    /* A peer that left a message unread gives one ECONNRESET ahead of its own last ones. */
    do
        got = channel_read(&(struct channel){socket}, &in, fds);
    while (got == -ECONNRESET);
    if (got != (ssize_t)size)
        return got < 0 ? got : got == 0 ? -EPIPE : -EBADMSG;
    memcpy(packet, buffer_slice(&in).ptr, size);
    return 0;
}
