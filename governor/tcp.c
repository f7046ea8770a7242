#include "governor/tcp.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/queue.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/keys/keyfile.h"
#include "common/net/accept.h"
#include "common/net/socket.h"
#include "governor/verdict/server.h"

#define ROLE_COUNT 4
#define HANDSHAKE_TIMEOUT (5 * SECOND)
#define HANDSHAKES_MAX 128
#define UNACKNOWLEDGED_MSEC 10000 /* Then the peer's host is taken for gone. */
#define COMPLAINT_INTERVAL SECOND

struct handshake {
    TAILQ_ENTRY(handshake) entry;
    struct tcp_listener *listener;
    struct channel channel;
    union socket_address peer;
    sd_event_source *ready, *timeout;
};

struct tcp_listener {
    struct governor *governor;
    sd_event_source *source;
    struct role_key keys[ROLE_COUNT];
    size_t key_count;
    TAILQ_HEAD(, handshake) handshakes; /* The oldest first. */
    size_t handshake_count;
    uint64_t quiet_until;
};

DEFINE_AUTO(struct tcp_listener *, tcp_listener_free)

/* Gives the channel to the caller. */
static struct channel handshake_end(struct handshake *handshake)
{
    struct channel channel = handshake->channel;

    TAILQ_REMOVE(&handshake->listener->handshakes, handshake, entry);
    handshake->listener->handshake_count--;
    sd_event_source_disable_unref(handshake->ready);
    sd_event_source_disable_unref(handshake->timeout);
    free(handshake);
    return channel;
}

static void handshake_drop(struct handshake *handshake)
{
    struct channel channel = handshake_end(handshake);

    channel_close(&channel);
}

static void complain(struct tcp_listener *listener, const union socket_address *peer)
{
    uint64_t now = clock_monotonic();

    if (now < listener->quiet_until)
        return;
    listener->quiet_until = now + COMPLAINT_INTERVAL;
    log_warning("%s proved no role's key. Both ends need the same key file.",
                socket_address_format(peer).text);
}

static int on_handshake(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    struct handshake *handshake = userdata;
    struct governor *governor = handshake->listener->governor;
    int r = channel_handshake(&handshake->channel);
    enum role role = r == 0 ? channel_tls_role(&handshake->channel) : ROLE_NONE;

    (void)fd, (void)events;
    if (r > 0)
        return sd_event_source_set_io_events(source, r == POLLOUT ? EPOLLOUT : EPOLLIN);
    if (role == ROLE_NONE) {
        complain(handshake->listener, &handshake->peer);
        handshake_drop(handshake);
        return 0;
    }
    r = role == ROLE_GATEWAY ? verdict_server_adopt(governor->verdicts, handshake_end(handshake))
                             : rpc_server_adopt(governor->calls, handshake_end(handshake), role);
    if (r < 0)
        log_warning("cannot watch a connection of the %s: %s", role_name(role), strerror(-r));
    return 0;
}

static int on_timeout(sd_event_source *source, uint64_t due, void *userdata)
{
    (void)source, (void)due;
    handshake_drop(userdata);
    return 0;
}

static void handshake_begin(struct tcp_listener *listener, int fd, union socket_address peer)
{
    struct handshake *handshake = NEW(struct handshake);
    sd_event *loop = listener->governor->loop;

    handshake->listener = listener;
    handshake->peer = peer;
    TAILQ_INSERT_TAIL(&listener->handshakes, handshake, entry);
    listener->handshake_count++;

    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){UNACKNOWLEDGED_MSEC}, sizeof(int));
    if (channel_tls_server(&handshake->channel, fd, listener->keys, listener->key_count) < 0 ||
        sd_event_add_io(loop, &handshake->ready, fd, EPOLLIN, on_handshake, handshake) < 0 ||
        sd_event_add_time_relative(loop, &handshake->timeout, CLOCK_MONOTONIC, HANDSHAKE_TIMEOUT, 0,
                                   on_timeout, handshake) < 0)
        handshake_drop(handshake);
}

static int on_connection(sd_event_source *source, int listening, uint32_t events, void *userdata)
{
    struct tcp_listener *listener = userdata;
    union socket_address peer;
    int fd = accept_paced(source, listening, &peer);

    (void)events;
    if (fd < 0)
        return 0;
    /* The oldest makes room, so that silent connections cannot keep the gateway out. */
    if (listener->handshake_count == HANDSHAKES_MAX)
        handshake_drop(TAILQ_FIRST(&listener->handshakes));
    handshake_begin(listener, fd, peer);
    return 0;
}

static int read_key(struct tcp_listener *listener, enum role role, const char *given,
                    struct error *error)
{
    AUTO(free) char *credential = xasprintf("%s-key", role_name(role));
    AUTO(free) char *path = keyfile_locate(given, credential);
    struct secret *key = NULL;
    int r = path ? keyfile_read_hex(path, &key, error) : 0;

    if (r < 0 || !key)
        return r;
    listener->keys[listener->key_count++] = (struct role_key){role, key};
    for (size_t i = 0; i + 1 < listener->key_count; i++)
        if (slice_equal(secret_slice(listener->keys[i].key), secret_slice(key)))
            return error_set(error, EINVAL,
                             "%s holds the %s's key, so either role could act as the other. Give "
                             "each its own, from `openssl rand -hex 32`.",
                             path, role_name(listener->keys[i].role));
    return 0;
}

static int read_keys(struct tcp_listener *listener, const struct role_key_files *files,
                     struct error *error)
{
    const enum role roles[ROLE_COUNT] = {ROLE_GATEWAY, ROLE_AGENT, ROLE_PANEL, ROLE_ADMIN};
    const char *const paths[ROLE_COUNT] = {files->gateway, files->agent, files->panel,
                                           files->admin};
    int r = 0;

    for (size_t i = 0; r >= 0 && i < ROLE_COUNT; i++)
        r = read_key(listener, roles[i], paths[i], error);
    if (r >= 0 && listener->key_count == 0)
        return error_set(error, EINVAL,
                         "governor.listen is set, but no role has a key. Name one under "
                         "governor.key_files.");
    return r;
}

int tcp_listener_new(struct governor *governor, const struct governor_config *config,
                     struct tcp_listener **out, struct error *error)
{
    AUTO(tcp_listener_free) struct tcp_listener *listener = NULL;
    AUTO(close) int fd = -1;
    int r;

    if (config->listen.any.sa_family == AF_UNSPEC)
        return 0;
    listener = NEW(struct tcp_listener);
    listener->governor = governor;
    TAILQ_INIT(&listener->handshakes);
    r = read_keys(listener, &config->key_files, error);
    if (r >= 0)
        r = fd = socket_listen_tcp(&config->listen, "governor.listen", error);
    if (r < 0)
        return r;

    r = sd_event_add_io(governor->loop, &listener->source, fd, EPOLLIN, on_connection, listener);
    if (r < 0)
        return error_set(error, -r, "cannot serve governor.listen: %m");
    sd_event_source_set_io_fd_own(listener->source, true);
    (void)TAKE_FD(fd);
    *out = TAKE_PTR(listener);
    return 0;
}

void tcp_listener_free(struct tcp_listener *listener)
{
    if (!listener)
        return;
    for (struct handshake *each = TAILQ_FIRST(&listener->handshakes), *next; each; each = next) {
        next = TAILQ_NEXT(each, entry);
        handshake_drop(each);
    }
    sd_event_source_disable_unref(listener->source);
    for (size_t i = 0; i < listener->key_count; i++)
        secret_free((struct secret *)listener->keys[i].key);
    free(listener);
}
