#include "gateway/upstream/dial.h"

#include "common/base/memory.h"
#include "gateway/io/tls.h"
#include "gateway/upstream/guard.h"
#include "gateway/upstream/proxy.h"
#include "gateway/upstream/race.h"

/* A stage gives 0 after it has set the next, which is NULL at the end. */
struct dial {
    int (*stage)(struct dial *dial);
    struct destination to;
    const struct upstream_proxy *proxy;
    struct timer timer;
    struct lookup *lookup;
    struct race race;
    struct connection *connection;
    struct dial_failure *failure;
};

#define fail(dial, why, ...)                                                                       \
    ((dial)->failure->refusal = (why), error_set(&(dial)->failure->error, __VA_ARGS__))

static const struct upstream_proxy *proxy_for(const struct destination *to)
{
    return to->direct ? NULL : gateway_proxy_for(&to->snapshot->config->gateway, to->host);
}

bool destination_is_proxied(const struct destination *destination)
{
    return proxy_for(destination) != NULL;
}

bool destination_takes_absolute_form(const struct destination *destination)
{
    return !destination->tls && !destination->tunnel && proxy_for(destination);
}

static int move_to(struct dial *dial, int (*stage)(struct dial *))
{
    dial->stage = stage;
    return 0;
}

static int shake_hands(struct dial *dial)
{
    return tls_handshake(&dial->connection->stream, &dial->failure->error) ?: move_to(dial, NULL);
}

static int start_tls(struct dial *dial)
{
    struct stream *stream = &dial->connection->stream;

    if (!dial->to.tls)
        return move_to(dial, NULL);
    /* They would later be taken for bytes that TLS had vouched for. */
    if (buffer_len(&stream->in))
        return fail(dial, REFUSAL_UPSTREAM_FAILED, EBADMSG, "it sent bytes before TLS began");

    AUTO(free)
    char *peer = xasprintf("%llu %s %u", (unsigned long long)dial->to.key.serial,
                           dial->to.host->name, dial->to.key.port);
    return tls_start(stream, dial->to.host, dial->to.roots, peer, &dial->failure->error)
               ?: move_to(dial, shake_hands);
}

static int await_proxy(struct dial *dial)
{
    return proxy_await_tunnel(&dial->connection->stream, &dial->failure->error)
               ?: move_to(dial, start_tls);
}

static int connect_any(struct dial *dial)
{
    struct connection *connection = dial->connection;
    int status = race_advance(&dial->race, &connection->stream.watch, &connection->peer);

    if (status == -EAGAIN)
        return status;
    if (status < 0)
        return fail(dial, REFUSAL_UPSTREAM_FAILED, -status, "cannot connect%s: %m",
                    dial->proxy ? " to the upstream proxy" : "");
    race_release(&dial->race);
    if (!dial->proxy || destination_takes_absolute_form(&dial->to))
        return move_to(dial, start_tls);
    proxy_ask_for_tunnel(&connection->stream, dial->to.host, dial->to.key.port,
                         dial->to.snapshot->proxy_credentials);
    return move_to(dial, await_proxy);
}

static struct connection *reuse(const struct destination *to, const union socket_address *peer,
                                struct task *owner)
{
    return to->tunnel || to->fresh ? NULL : connection_reuse(to->key, to->host->name, peer, owner);
}

static int start_connecting(struct dial *dial)
{
    const struct address_list *addresses = &dial->lookup->found;

    for (size_t i = 0; i < addresses->count; i++)
        if ((dial->connection = reuse(&dial->to, &addresses->at[i], dial->timer.task)))
            return move_to(dial, NULL);
    dial->connection = connection_new(dial->to.key, dial->to.host->name);
    race_init(&dial->race, addresses, dial->timer.task);
    return move_to(dial, connect_any);
}

/* Bit i of `wanted` stands for address i. */
static size_t keep_only(struct address_list *addresses, uint32_t wanted)
{
    size_t kept = 0;

    for (size_t i = 0; i < addresses->count; i++)
        if (wanted >> i & 1)
            addresses->at[kept++] = addresses->at[i];
    return addresses->count = kept;
}

static int await_permission(struct dial *dial)
{
    if (!dial->to.lease->addresses_answered)
        return -EAGAIN;
    if (!keep_only(&dial->lookup->found, dial->to.lease->permitted))
        return fail(dial, REFUSAL_HOST_NOT_ALLOWED, EACCES, "a rule denies each of its addresses");
    return move_to(dial, start_connecting);
}

static int ask_permission(struct dial *dial)
{
    const struct address_list *addresses = &dial->lookup->found;
    struct in6_addr ips[ARRAY_LEN(addresses->at)];

    for (size_t i = 0; i < addresses->count; i++)
        ips[i] = socket_address_ip(&addresses->at[i]);
    lease_ask_addresses(dial->to.lease, ips, addresses->count);
    return move_to(dial, await_permission);
}

/* The message names no address: the runtime is not to map the network through it. */
static int classify(struct dial *dial, struct address_list *addresses)
{
    enum address_class limit = dial->to.key.may_be_private ? ADDRESS_PRIVATE : ADDRESS_PUBLIC;
    bool any_private = false;
    uint32_t wanted = 0;

    for (size_t i = 0; i < addresses->count; i++) {
        enum address_class class =
            guard_classify(&addresses->at[i], dial->to.snapshot->own, OWN_COUNT);

        wanted |= (uint32_t)(class <= limit) << i;
        any_private |= class == ADDRESS_PRIVATE;
    }
    if (keep_only(addresses, wanted))
        return 0;
    return fail(dial, REFUSAL_PRIVATE_ADDRESS, EACCES, "%s",
                any_private ? "its address is private; if that is intended, add `private: true`"
                            : "its address is link-local, reserved or Tower's own, and no rule can "
                              "allow that");
}

static int await_addresses(struct dial *dial)
{
    struct lookup *lookup = dial->lookup;

    if (!lookup->done)
        return -EAGAIN;
    if (lookup->failure)
        return fail(dial, REFUSAL_UPSTREAM_FAILED, EHOSTUNREACH, "%s does not resolve: %s",
                    dial->proxy ? "the upstream proxy's name" : "the name", lookup->failure);
    if (dial->proxy)
        return move_to(dial, start_connecting);
    return classify(dial, &lookup->found)
               ?: move_to(dial, dial->to.lease ? ask_permission : start_connecting);
}

static int check_literal(struct dial *dial)
{
    struct lookup *literal = lookup_start(dial->to.host, dial->to.key.port, dial->timer.task);
    int status = classify(dial, &literal->found);

    lookup_free(literal);
    return status;
}

static int resolve(struct dial *dial)
{
    const struct upstream_proxy *proxy = dial->proxy;

    if (proxy && dial->to.host->family != AF_UNSPEC && check_literal(dial) < 0)
        return -EACCES;
    dial->lookup = lookup_start(proxy ? &proxy->url.host : dial->to.host,
                                proxy ? proxy->url.port : dial->to.key.port, dial->timer.task);
    return move_to(dial, await_addresses);
}

static struct dial *dial_new(const struct destination *to, struct task *owner)
{
    struct dial *dial = NEW(struct dial);

    *dial = (struct dial){.stage = resolve, .to = *to, .proxy = proxy_for(to), .timer.task = owner};
    race_init(&dial->race, NULL, owner);
    timer_start(&dial->timer, to->snapshot->config->gateway.connect_timeout);
    return dial;
}

static int run_stages(struct dial *dial)
{
    uint64_t limit = dial->to.snapshot->config->gateway.connect_timeout;
    int status = 0;

    dial->failure->refusal = REFUSAL_UPSTREAM_FAILED;
    while (status == 0 && dial->stage)
        status = dial->stage(dial);
    if (status == -EAGAIN && timer_expired(&dial->timer))
        return fail(dial, REFUSAL_UPSTREAM_TIMEOUT, ETIMEDOUT, "no %s within %s",
                    dial->lookup->done ? "connection" : "answer from DNS",
                    clock_format_duration(limit).text);
    return status;
}

int dial_advance(struct dial **dial, const struct destination *destination, struct task *owner,
                 struct connection **connection, struct dial_failure *failure)
{
    /* Where the governor checks addresses, the pool is only looked at after it has. */
    if (!*dial && !destination->lease && (*connection = reuse(destination, NULL, owner)))
        return 0;
    if (!*dial)
        *dial = dial_new(destination, owner);
    (*dial)->failure = failure;

    int status = run_stages(*dial);

    if (status == -EAGAIN)
        return status;
    if (status == 0)
        *connection = TAKE_PTR((*dial)->connection);
    else
        error_prefix(&failure->error, "%s",
                     host_port_format(destination->host->name, destination->key.port).text);
    dial_free(TAKE_PTR(*dial));
    return status;
}

void dial_free(struct dial *dial)
{
    if (!dial)
        return;
    race_release(&dial->race);
    lookup_free(dial->lookup);
    connection_free(dial->connection);
    timer_release(&dial->timer);
    free(dial);
}
