#include "gateway/links/link.h"

#include <poll.h>
#include <sys/epoll.h>

#include "common/net/socket.h"
#include "gateway/io/tcp.h"

/* A peer that is this far behind is taken for dead, rather than queued for without end. */
#define BACKLOG_MAX ((size_t)32 * 1024 * 1024)

void link_init(struct link *link, void (*run)(struct task *))
{
    *link = (struct link){.task.run = run, .watch = WATCH_CLOSED, .channel = CHANNEL_CLOSED};
}

/* Level-triggered, because a UNIX socket signals an edge each time its peer reads. */
static int wait_for(struct link *link, uint32_t events)
{
    if (events == link->events)
        return 0;
    link->events = events;
    return watch_levels(&link->watch, link->channel.fd, &link->task, events);
}

static int open_unix(struct link *link, const char *path)
{
    int fd = socket_connect_unix(path);

    if (fd < 0)
        return fd;
    link->channel.fd = fd;
    return wait_for(link, EPOLLIN);
}

static int open_tcp(struct link *link, const struct link_address *address)
{
    int fd = tcp_connect(&address->tcp);

    if (fd < 0)
        return fd;
    tcp_give_up_after(fd, 5 * SECOND);
    link->handshaking = true;
    return channel_tls_client(&link->channel, fd, &address->key) ?: wait_for(link, EPOLLOUT);
}

int link_open(struct link *link, const struct link_address *address)
{
    if (link_is_open(link))
        return 0;

    int status = address->path ? open_unix(link, address->path) : open_tcp(link, address);

    if (status < 0)
        link_close(link);
    return status;
}

static int receive(struct link *link)
{
    ssize_t count;

    link->watch.readable = false;
    do /* TLS may hold more than epoll knows of. */
        count = channel_read(&link->channel, &link->in, NULL);
    while (count > 0 && link->channel.tls);

    if (count == 0)
        return -ECONNRESET;
    return count > 0 || count == -EAGAIN ? 0 : (int)count;
}

int link_transfer(struct link *link)
{
    int status = 0;

    if (buffer_len(&link->out) > BACKLOG_MAX)
        return -ENOBUFS;
    if (link->handshaking) {
        status = channel_handshake(&link->channel);
        if (status != 0)
            return status < 0 ? status : wait_for(link, status == POLLIN ? EPOLLIN : EPOLLOUT);
        link->handshaking = false;
    }
    if (link->watch.readable && (status = receive(link)) < 0)
        return status;
    if (buffer_len(&link->out))
        status = channel_write(&link->channel, &link->out, NULL);
    if (status < 0 && status != -EAGAIN)
        return status;
    return wait_for(link, status == -EAGAIN ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void link_close(struct link *link)
{
    channel_close(&link->channel);
    link->channel = CHANNEL_CLOSED;
    link->watch = WATCH_CLOSED;
    link->events = 0;
    link->handshaking = false;
    buffer_release(&link->in);
    buffer_release(&link->out);
    task_cancel(&link->task);
}
