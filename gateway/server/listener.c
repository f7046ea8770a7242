#include "gateway/server/listener.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "gateway/io/tcp.h"
#include "gateway/request/query.h"
#include "gateway/request/refuse.h"
#include "gateway/server/worker.h"
#include "gateway/shared/snapshot.h"

/* Then the other listeners get their turn. */
#define ACCEPTS_PER_TURN 16
#define PAUSE_WITHOUT_DESCRIPTORS (50 * MSEC)
#define PEERS_BEFORE_SWEEP 1024

struct listener {
    sd_event_source *sources[DOOR_RESOLVER + 1], *pause;
    struct origin *origin;
    struct last_query last_query;
    struct hashmap peers; /* On the shared listener: address -> struct origin *. */
    size_t sweep_at;
    bool starved; /* The log has been told. */
};

static struct hashmap listeners;

static void release_origin(void *origin)
{
    origin_unref(origin);
}

static void sweep_peers(struct listener *listener)
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(&listener->peers, &walk));)
        if (((struct origin *)entry->value)->references == 1)
            origin_unref(
                hashmap_remove(&listener->peers, (struct slice){entry->key, entry->key_len}));
    listener->sweep_at = listener->peers.count * 2;
}

static bool is_loopback(const struct in6_addr *ip)
{
    return IN6_IS_ADDR_LOOPBACK(ip) || (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == 127);
}

/* A shared listener that has a resolver is the stack's, where only pinned containers come. */
static struct origin *peer_new(const struct origin *host, const struct in6_addr *ip)
{
    struct host address = host_of_address(ip);
    struct stand_ins *stand_ins = host->resolver < 0 ? NULL : stand_ins_open(-1, address.name);

    if (!stand_ins)
        return origin_new("", share_of(SLICE("")));

    struct origin *origin = origin_new_link(address.name, share_of(SLICE("")));

    origin->stand_ins = stand_ins;
    origin->resolver = fcntl(host->resolver, F_DUPFD_CLOEXEC, 0);
    return origin;
}

/* Containers share one listener, but each has its own address. */
static struct origin *origin_of(struct listener *listener, const union socket_address *peer)
{
    struct in6_addr ip = socket_address_ip(peer);
    struct slice key = {(const char *)&ip, sizeof(ip)};

    if (!listener->origin->is_host || is_loopback(&ip))
        return listener->origin;

    struct origin *origin = hashmap_get(&listener->peers, key);

    if (!origin) {
        if (listener->peers.count >= PEERS_BEFORE_SWEEP + listener->sweep_at)
            sweep_peers(listener);
        hashmap_put(&listener->peers, key, origin = peer_new(listener->origin, &ip));
    }
    return origin;
}

static enum approach approach_of(const struct origin *origin, const union socket_address *peer)
{
    if (origin->link.len)
        return APPROACH_LINK;
    return origin->sandbox.len && peer->v4.sin_addr.s_addr == htonl(SOCKET_RELAY_ADDRESS)
               ? APPROACH_SOCKET
               : APPROACH_DIRECT;
}

static void refuse_at_once(int fd)
{
    AUTO(buffer_release) struct buffer reply = {0};
    char request[4096];

    refusal_write(&reply, &(struct refusal_reply){.refusal = REFUSAL_RATE_LIMITED,
                                                  .message = SLICE("too many connections"),
                                                  .closes = true});
    /* Bytes left unread would turn the close into a reset. */
    recv(fd, request, sizeof(request), 0);
    send(fd, reply.data, buffer_len(&reply), MSG_NOSIGNAL);
    close(fd);
}

static int on_pause_over(sd_event_source *source, uint64_t now, void *context)
{
    struct listener *listener = context;

    (void)source;
    (void)now;
    sd_event_source_set_enabled(listener->sources[DOOR_CAPTURE], SD_EVENT_ON);
    return sd_event_source_set_enabled(listener->sources[DOOR_LISTENER], SD_EVENT_ON);
}

/* The connection stays in the backlog, so without a pause the loop would spin on it. */
static void pause_accepting(struct listener *listener, sd_event_source *source, int number)
{
    if (!listener->starved)
        log_warning("cannot accept connections for now: %s", strerror(number));
    listener->starved = true;
    sd_event_source_set_time_relative(listener->pause, PAUSE_WITHOUT_DESCRIPTORS);
    sd_event_source_set_enabled(listener->pause, SD_EVENT_ONESHOT);
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct connection_limits limits = connection_limits_of(snapshot_current()->config);
    struct listener *listener = context;
    bool captures = source == listener->sources[DOOR_CAPTURE];

    (void)events;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        union socket_address peer = {0};
        socklen_t len = sizeof(peer);
        struct arrival arrival = {accept4(fd, &peer.any, &len, SOCK_NONBLOCK | SOCK_CLOEXEC)};

        if (arrival.fd < 0) {
            if (errno != EAGAIN && errno != ECONNABORTED)
                pause_accepting(listener, source, errno);
            break;
        }
        listener->starved = false;
        arrival.origin = origin_of(listener, &peer);
        arrival.admission = origin_admit(arrival.origin, limits);
        arrival.approach = captures ? APPROACH_CAPTURED : approach_of(arrival.origin, &peer);
        if (arrival.admission == OVERRUN && captures)
            close(arrival.fd);
        else if (arrival.admission == OVERRUN)
            refuse_at_once(arrival.fd);
        else
            workers_assign(&arrival);
    }
    return 0;
}

static int on_query(sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct listener *listener = context;
    char message[DNS_QUERY_MAX];

    (void)source;
    (void)events;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        union socket_address peer = {0};
        ssize_t len = recvfrom(fd, message, sizeof(message), MSG_DONTWAIT, &peer.any,
                               &(socklen_t){sizeof(peer)});

        if (len < 0)
            break;

        struct origin *origin = origin_of(listener, &peer);
        struct query *query =
            origin->stand_ins
                ? query_new(origin, &peer, (struct slice){message, len}, &listener->last_query)
                : NULL;

        if (query)
            workers_assign_query(query);
    }
    return 0;
}

static void listener_free(void *pointer)
{
    struct listener *listener = pointer;

    if (!listener)
        return;
    for (size_t i = 0; i < ARRAY_LEN(listener->sources); i++)
        sd_event_source_disable_unref(listener->sources[i]);
    sd_event_source_disable_unref(listener->pause);
    hashmap_clear(&listener->peers, release_origin);
    origin_unref(listener->origin);
    free(listener);
}

static bool listens_on_tcp(int fd)
{
    int listening = 0, protocol = 0;
    socklen_t len = sizeof(int);

    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &len);
    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &len);
    return listening && protocol == IPPROTO_TCP;
}

static int watch_door(sd_event *loop, struct listener *listener, enum sandbox_door door, int *fd)
{
    sd_event_source **source = &listener->sources[door];

    if (*fd < 0)
        return 0;
    if (door != DOOR_RESOLVER && (!listens_on_tcp(*fd) || fcntl(*fd, F_SETFL, O_NONBLOCK) < 0))
        return -ENOTSOCK;
    if (door != DOOR_RESOLVER)
        tcp_tune(*fd);

    int status = sd_event_add_io(loop, source, *fd, EPOLLIN,
                                 door == DOOR_RESOLVER ? on_query : on_connection, listener);

    return status < 0 ? status : sd_event_source_set_io_fd_own(*source, TAKE_FD(*fd) >= 0);
}

/* Only a new origin is set up, since the workers are using an old one. */
static int prepare_capture(struct origin *origin, const int doors[static DOOR_COUNT])
{
    if (doors[DOOR_RESOLVER] < 0)
        return 0;
    origin->resolver = fcntl(doors[DOOR_RESOLVER], F_DUPFD_CLOEXEC, 0);
    if (origin->resolver < 0)
        return -errno;
    if (origin->is_host)
        return setsockopt(doors[DOOR_LISTENER], IPPROTO_TCP, TCP_SAVE_SYN, &(int){1}, sizeof(int)) <
                       0
                   ? -errno
                   : 0;
    origin->stand_ins = stand_ins_open(doors[DOOR_STAND_INS], origin->name);
    return origin->stand_ins ? 0 : -errno;
}

int listener_add(sd_event *loop, const char *sandbox, const char *operator_name,
                 int doors[static DOOR_COUNT], struct error *error)
{
    struct listener *old = hashmap_get(&listeners, slice_of(sandbox));
    struct listener *listener = NEW(struct listener);
    int status = doors[DOOR_LISTENER] < 0 ? -ENOTSOCK : 0;

    /* The origin carries over, so that open connections go on counting. */
    if (old) {
        listener->origin = old->origin;
        listener->origin->references++;
    } else {
        listener->origin = origin_new(sandbox, *sandbox ? share_of(slice_of(operator_name)) : NULL);
        listener->origin->is_host = !*sandbox;
        status = status ?: prepare_capture(listener->origin, doors);
    }
    if (!listener->origin->stand_ins)
        auto_close(&doors[DOOR_CAPTURE]);
    for (enum sandbox_door door = 0; status >= 0 && door <= DOOR_RESOLVER; door++)
        status = watch_door(loop, listener, door, &doors[door]);
    if (status >= 0)
        status = sd_event_add_time(loop, &listener->pause, CLOCK_MONOTONIC, UINT64_MAX, MSEC,
                                   on_pause_over, listener);
    for (enum sandbox_door door = 0; door < DOOR_COUNT; door++)
        auto_close(&doors[door]);
    listener_free(status < 0 ? listener : hashmap_put(&listeners, slice_of(sandbox), listener));
    if (status == -ENOTSOCK)
        return error_set_code(error, EINVAL, "bad_params", "send a listening TCP socket along");
    return status < 0 ? error_set(error, -status, "cannot watch the listener: %m") : 0;
}

void listener_remove(const char *sandbox)
{
    listener_free(hashmap_remove(&listeners, slice_of(sandbox)));
}

void listeners_close(void)
{
    hashmap_clear(&listeners, listener_free);
}

json_t *listeners_describe(void)
{
    struct hashmap_walk walk = {0};
    json_t *list = json_array();

    for (struct hashmap_entry *entry; (entry = hashmap_next(&listeners, &walk));) {
        const struct origin *origin = ((struct listener *)entry->value)->origin;

        if (!origin->is_host)
            json_array_append_new(list, json_pack("{s:s, s:I}", "sandbox", origin->name,
                                                  "connections", (json_int_t)origin->connections));
    }
    return list;
}
