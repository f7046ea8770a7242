#include "gateway/upstream/resolver.h"

#include <ares.h>
#include <sys/epoll.h>

#include "common/base/memory.h"
#include "gateway/io/timer.h"

/* c-ares reads resolv.conf once for a channel. So a channel takes new lookups for this long only,
 * and ends with the last of them. */
#define CHANNEL_LIFE SECOND
/* Nor more than so many: c-ares spins for ever once all 65,536 query ids are in use. */
#define CHANNEL_LOOKUPS_MAX 4096
#define TIMEOUT_CHECK (100 * MSEC)

/* c-ares answers only once it has heard of both families, and some name servers never answer for
 * IPv6. So a lookup that has taken this long also asks for IPv4 alone. */
#define IPV6_PATIENCE (250 * MSEC)

struct resolver {
    ares_channel channel;
    struct task task;
    struct timer timer;
    struct watch sockets[ARES_GETSOCK_MAXNUM];
    uint64_t born;
    size_t lookups;
    TAILQ_HEAD(, lookup) patient; /* Those that have yet to do so, the oldest first. */
    LIST_ENTRY(resolver) entry;
};

/* The newest first. */
static __thread LIST_HEAD(, resolver) resolvers;

static struct watch *find_socket(struct resolver *resolver, int fd)
{
    for (size_t i = 0; i < ARRAY_LEN(resolver->sockets); i++)
        if (resolver->sockets[i].fd == fd)
            return &resolver->sockets[i];
    return NULL;
}

/* A socket that cannot be watched makes its lookups time out. */
static void on_socket_state(void *context, int fd, int readable, int writable)
{
    struct resolver *resolver = context;
    struct watch *watch = find_socket(resolver, fd) ?: find_socket(resolver, -1);
    uint32_t events = (readable ? EPOLLIN : 0) | (writable ? EPOLLOUT : 0);

    if (watch && events)
        watch_levels(watch, fd, &resolver->task, events);
    else if (watch)
        *watch = WATCH_CLOSED; /* c-ares is about to close it. */
}

static void resolver_free(struct resolver *resolver)
{
    ares_destroy(resolver->channel);
    timer_release(&resolver->timer);
    task_cancel(&resolver->task);
    LIST_REMOVE(resolver, entry);
    free(resolver);
}

static bool is_retired(const struct resolver *resolver)
{
    return resolver->born + CHANNEL_LIFE <= timer_now();
}

/* Adds the next address of this family, and gives the node behind it. */
static struct ares_addrinfo_node *take_next(struct lookup *lookup, struct ares_addrinfo_node *node,
                                            int family)
{
    while (node && node->ai_family != family)
        node = node->ai_next;
    if (!node || lookup->found.count == ARRAY_LEN(lookup->found.at))
        return NULL;

    union socket_address *address = &lookup->found.at[lookup->found.count++];

    if (family == AF_INET)
        address->v4 = (struct sockaddr_in){AF_INET, htons(lookup->port),
                                           ((struct sockaddr_in *)node->ai_addr)->sin_addr};
    else
        address->v6 =
            (struct sockaddr_in6){AF_INET6, htons(lookup->port),
                                  .sin6_addr = ((struct sockaddr_in6 *)node->ai_addr)->sin6_addr};
    return node->ai_next;
}

static void take_answer(struct lookup *lookup, struct ares_addrinfo *answer, const char *failure)
{
    struct ares_addrinfo_node *v6 = answer && !lookup->done ? answer->nodes : NULL, *v4 = v6;

    while (v6 || v4) {
        v6 = take_next(lookup, v6, AF_INET6);
        v4 = take_next(lookup, v4, AF_INET);
    }
    if (answer)
        ares_freeaddrinfo(answer);
    if (!lookup->done && (lookup->found.count || failure)) {
        lookup->failure = lookup->found.count ? NULL : failure;
        lookup->done = true;
        if (lookup->owner)
            task_wake(lookup->owner);
    }
    lookup->resolver->lookups--;
    if (--lookup->queries == 0 && !lookup->owner)
        free(lookup);
}

static void on_answer(void *context, int status, int timeouts, struct ares_addrinfo *answer)
{
    struct lookup *lookup = context;

    (void)timeouts;
    if (lookup->patient_until)
        TAILQ_REMOVE(&lookup->resolver->patient, lookup, entry);
    take_answer(lookup, answer, ares_strerror(status ?: ARES_ENODATA));
}

/* If it finds nothing, the name may still have IPv6 addresses. */
static void on_ipv4_answer(void *lookup, int status, int timeouts, struct ares_addrinfo *answer)
{
    (void)status, (void)timeouts;
    take_answer(lookup, answer, NULL);
}

static void send_query(struct lookup *lookup, int family)
{
    struct ares_addrinfo_hints hints = {ARES_AI_NOSORT, family, SOCK_STREAM};

    lookup->resolver->lookups++;
    lookup->queries++;
    ares_getaddrinfo(lookup->resolver->channel, lookup->name, NULL, &hints,
                     family == AF_INET ? on_ipv4_answer : on_answer, lookup);
}

static void hurry_slow_lookups(struct resolver *resolver)
{
    for (struct lookup *lookup;
         (lookup = TAILQ_FIRST(&resolver->patient)) && lookup->patient_until <= timer_now();) {
        TAILQ_REMOVE(&resolver->patient, lookup, entry);
        lookup->patient_until = 0;
        if (lookup->owner)
            send_query(lookup, AF_INET);
    }
}

static void run(struct task *task)
{
    struct resolver *resolver = CONTAINER_OF(task, struct resolver, task);

    for (size_t i = 0; i < ARRAY_LEN(resolver->sockets); i++) {
        struct watch *watch = &resolver->sockets[i];
        int read_fd = watch->readable ? watch->fd : ARES_SOCKET_BAD;
        int write_fd = watch->writable ? watch->fd : ARES_SOCKET_BAD;

        watch->readable = watch->writable = watch->peer_closed = false;
        if (read_fd != ARES_SOCKET_BAD || write_fd != ARES_SOCKET_BAD)
            ares_process_fd(resolver->channel, read_fd, write_fd);
    }
    ares_process_fd(resolver->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    hurry_slow_lookups(resolver);

    if (!resolver->lookups && is_retired(resolver))
        resolver_free(resolver);
    else
        timer_start(&resolver->timer, TIMEOUT_CHECK);
}

static struct resolver *resolver_new(void)
{
    AUTO(free) struct resolver *resolver = NEW(struct resolver);
    /* Each try waits twice as long. From c-ares 1.32, quick answers cut the first to 250 ms. */
    struct ares_options options = {.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                                   .timeout = 500,
                                   .tries = 5,
                                   .lookups = "fb",
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = resolver};

    /* ares_getaddrinfo() in 1.18 ignores NOSEARCH, so it also gets an empty list of domains. */
    if (ares_init_options(&resolver->channel, &options,
                          ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS |
                              ARES_OPT_DOMAINS | ARES_OPT_SOCK_STATE_CB) != ARES_SUCCESS)
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(resolver->sockets); i++)
        resolver->sockets[i] = WATCH_CLOSED;
    TAILQ_INIT(&resolver->patient);
    resolver->task.run = run;
    resolver->timer.task = &resolver->task;
    resolver->born = timer_now();
    timer_start(&resolver->timer, TIMEOUT_CHECK);
    LIST_INSERT_HEAD(&resolvers, resolver, entry);
    return TAKE_PTR(resolver);
}

static void ask(struct lookup *lookup)
{
    struct resolver *newest = LIST_FIRST(&resolvers);
    bool has_room = newest && !is_retired(newest) && newest->lookups < CHANNEL_LOOKUPS_MAX;

    lookup->resolver = has_room ? newest : resolver_new();
    if (!lookup->resolver) {
        lookup->done = true;
        lookup->failure = "the resolver could not start";
        return;
    }
    lookup->patient_until = timer_now() + IPV6_PATIENCE;
    TAILQ_INSERT_TAIL(&lookup->resolver->patient, lookup, entry);
    send_query(lookup, AF_UNSPEC);
}

struct lookup *lookup_start(const struct host *host, uint16_t port, struct task *owner)
{
    struct lookup *lookup = NEW(struct lookup);
    union socket_address *first = &lookup->found.at[0];

    lookup->owner = owner;
    lookup->port = port;
    if (host->family == AF_UNSPEC) {
        memcpy(lookup->name, host->name, sizeof(lookup->name));
        ask(lookup);
        return lookup;
    }
    if (host->family == AF_INET)
        *first = socket_address_of(&host->address, port);
    else
        first->v6 = (struct sockaddr_in6){AF_INET6, htons(port), .sin6_addr = host->address};
    lookup->found.count = 1;
    lookup->done = true;
    return lookup;
}

void lookup_free(struct lookup *lookup)
{
    /* c-ares cannot cancel one query, so an unfinished lookup is freed by its answer. */
    if (lookup && lookup->queries)
        lookup->owner = NULL;
    else
        free(lookup);
}

void resolver_stop(void)
{
    for (struct resolver *each = LIST_FIRST(&resolvers), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        resolver_free(each);
    }
}
