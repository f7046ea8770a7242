/* A non-blocking byte stream between two of Tower's programs, and who is at its other end.
 * On a UNIX socket the kernel names the caller. On TCP it is TLS 1.3 with one shared key a role. */
#pragma once

#include <sys/socket.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/secret.h"

enum role {
    ROLE_NONE = 0,
    ROLE_ADMIN = 1 << 0,
    ROLE_GATEWAY = 1 << 1,
    ROLE_AGENT = 1 << 2,
    ROLE_PANEL = 1 << 3, /* Also the people whom `admins` lists. */
    ROLE_USER = 1 << 4,  /* Those whom an operator's `users` lists. */
};

const char *role_name(enum role role);

#define CHANNEL_MAX_FDS 6

struct fd_list {
    int fds[CHANNEL_MAX_FDS];
    size_t count;
};

int fd_list_add_copies(struct fd_list *list, const struct fd_list *added);
void fd_list_close(struct fd_list *list);

struct channel {
    int fd;
    struct ssl_st *tls; /* NULL on a UNIX socket. */
};

#define CHANNEL_CLOSED ((struct channel){.fd = -1})

/* Appends what has arrived. Gives the count, 0 at the end, or a negative errno (-EAGAIN: wait).
 * Descriptors that came along go to `fds`, or are closed if that is NULL. */
ssize_t channel_read(struct channel *channel, struct buffer *in, struct fd_list *fds);

/* Writes and consumes as much of `out` as fits; gives 0 when all is out, or -EAGAIN. Copies of
 * `fds`, which may be NULL, go with the first byte. */
int channel_write(struct channel *channel, struct buffer *out, const struct fd_list *fds);

void channel_close(struct channel *channel);

/* Each wraps a TCP socket and takes it over. Keys are 32 bytes and must outlive the channel. */
struct role_key {
    enum role role;
    const struct secret *key;
};
int channel_tls_client(struct channel *channel, int fd, const struct role_key *key);
int channel_tls_server(struct channel *channel, int fd, const struct role_key *keys, size_t count);

/* Call until it gives 0 or a negative errno. Anything else is POLLIN or POLLOUT: wait for it. */
int channel_handshake(struct channel *channel);

/* On the server, after the handshake: the role whose key the peer proved. */
enum role channel_tls_role(const struct channel *channel);
