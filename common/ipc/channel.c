#include "common/ipc/channel.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

/* One whole TLS record, so that OpenSSL keeps back nothing that epoll would not report. */
#define READ_STEP SSL3_RT_MAX_PLAIN_LENGTH

union fd_control {
    struct cmsghdr header;
    char space[CMSG_SPACE(CHANNEL_MAX_FDS * sizeof(int))];
};

const char *role_name(enum role role)
{
    switch (role) {
    case ROLE_ADMIN:
        return "admin";
    case ROLE_GATEWAY:
        return "gateway";
    case ROLE_AGENT:
        return "agent";
    case ROLE_PANEL:
        return "panel";
    case ROLE_USER:
        return "user";
    default:
        return "none";
    }
}

int fd_list_add_copies(struct fd_list *list, const struct fd_list *added)
{
    if (list->count + added->count > CHANNEL_MAX_FDS)
        return -EMFILE;
    for (size_t i = 0; i < added->count; i++) {
        int copy = fcntl(added->fds[i], F_DUPFD_CLOEXEC, 0);

        if (copy < 0)
            return -errno;
        list->fds[list->count++] = copy;
    }
    return 0;
}

void fd_list_close(struct fd_list *list)
{
    while (list->count > 0)
        auto_close(&list->fds[--list->count]);
}

static int tls_failure(struct channel *channel, int result)
{
    int reason = SSL_get_error(channel->tls, result);

    ERR_clear_error();
    if (reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_WANT_WRITE)
        return -EAGAIN;
    return reason == SSL_ERROR_SSL ? -EPROTO : -ECONNRESET;
}

static void collect_fds(struct msghdr *message, struct fd_list *fds)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);

    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t i = 0; i < (header->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
        int fd;

        memcpy(&fd, CMSG_DATA(header) + i * sizeof(fd), sizeof(fd));
        if (fds->count < CHANNEL_MAX_FDS)
            fds->fds[fds->count++] = fd;
        else
            close(fd);
    }
}

static ssize_t read_plain(int fd, char *into, struct fd_list *fds)
{
    union fd_control control;
    struct msghdr message = {.msg_iov = &(struct iovec){into, READ_STEP},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    ssize_t got = TEMP_FAILURE_RETRY(fds ? recvmsg(fd, &message, MSG_CMSG_CLOEXEC)
                                         : recv(fd, into, READ_STEP, 0));

    if (got < 0)
        return -errno;
    if (fds)
        collect_fds(&message, fds);
    return got;
}

static ssize_t read_tls(struct channel *channel, char *into)
{
    ERR_clear_error();

    int got = SSL_read(channel->tls, into, READ_STEP);
    if (got > 0)
        return got;
    return SSL_get_error(channel->tls, got) == SSL_ERROR_ZERO_RETURN ? 0
                                                                     : tls_failure(channel, got);
}

ssize_t channel_read(struct channel *channel, struct buffer *in, struct fd_list *fds)
{
    char *into = buffer_reserve(in, READ_STEP);
    ssize_t got = channel->tls ? read_tls(channel, into) : read_plain(channel->fd, into, fds);

    if (got > 0)
        buffer_commit(in, got);
    return got;
}

static ssize_t write_plain(int fd, struct slice bytes, const struct fd_list *fds)
{
    union fd_control control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes.ptr, bytes.len},
                             .msg_iovlen = 1};

    if (fds && fds->count > 0) {
        size_t size = fds->count * sizeof(int);

        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(size);
        memcpy(control.space + CMSG_LEN(0), fds->fds, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }

    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL));
    return sent < 0 ? -errno : sent;
}

static ssize_t write_tls(struct channel *channel, struct slice bytes)
{
    size_t sent;

    ERR_clear_error();
    return SSL_write_ex(channel->tls, bytes.ptr, bytes.len, &sent) ? (ssize_t)sent
                                                                   : tls_failure(channel, 0);
}

int channel_write(struct channel *channel, struct buffer *out, const struct fd_list *fds)
{
    for (; buffer_len(out) > 0; fds = NULL) {
        ssize_t sent = channel->tls ? write_tls(channel, buffer_slice(out))
                                    : write_plain(channel->fd, buffer_slice(out), fds);
        if (sent < 0)
            return (int)sent;
        buffer_consume(out, sent);
    }
    return 0;
}

int channel_handshake(struct channel *channel)
{
    if (!channel->tls)
        return 0;
    ERR_clear_error();

    int r = SSL_do_handshake(channel->tls);
    if (r != 1)
        r = tls_failure(channel, r);
    if (r == -EAGAIN)
        return SSL_want_write(channel->tls) ? POLLOUT : POLLIN;
    if (r < 0)
        return r;

    /* A peer with a certificate could finish a handshake without knowing the key. */
    return SSL_session_reused(channel->tls) ? 0 : -EPROTO;
}

void channel_close(struct channel *channel)
{
    if (channel->tls)
        SSL_free(TAKE_PTR(channel->tls));
    auto_close(&channel->fd);
}
