#include "gateway/request/client.h"

#include "common/base/memory.h"
#include "gateway/links/governor.h"
#include "gateway/request/refuse.h"
#include "gateway/request/request.h"
#include "gateway/request/tunnel.h"

#define DRAIN_TIMEOUT (30 * SECOND)
#define SOUNDING_TIMEOUT (250 * MSEC)
#define TURNED_AWAY_DRAIN_TIMEOUT (2 * SECOND)

static __thread LIST_HEAD(, client) clients;
static __thread bool stopping;

static const struct gateway_config *settings(void)
{
    return &snapshot_current()->config->gateway;
}

static enum step enter(struct client *client, enum client_state state, uint64_t timeout)
{
    client->state = state;
    timer_start(&client->timer, timeout);
    return STEP_AGAIN;
}

static enum step serve(struct client *client, struct request *request)
{
    client->request = request;
    client->head_seen = 0;
    return enter(client, CLIENT_SERVING, settings()->silence_timeout);
}

static enum step await_head(struct client *client)
{
    size_t len = buffer_len(&client->stream.in);

    if (len && client->between) {
        client->between = false;
        timer_start(&client->timer, settings()->head_timeout);
    }
    if (len > client->head_seen) {
        struct request *request = request_parse(client);

        if (request)
            return serve(client, request);
        client->head_seen = len;
    }
    if (timer_expired(&client->timer))
        return len ? serve(client, request_too_slow(client)) : STEP_DROP;

    ssize_t count = stream_fill(&client->stream);

    if (count == -EAGAIN)
        return stopping && !len ? STEP_DROP : STEP_WAIT;
    return count > 0 ? STEP_AGAIN : STEP_DROP;
}

/* Takes the last word of a request or a tunnel. */
static enum step conclude(struct client *client, enum step step)
{
    if (step == STEP_DROP)
        return step;
    client->closing = step == STEP_CLOSE;
    if (client->may_not_speak_http)
        return enter(client, CLIENT_SOUNDING, SOUNDING_TIMEOUT);
    return enter(client, CLIENT_FLUSHING, settings()->silence_timeout);
}

static enum step run_request(struct client *client)
{
    enum step step = request_advance(client->request);

    if (step == STEP_WAIT)
        return step;
    request_free(TAKE_PTR(client->request));
    if (client->tunnel)
        return enter(client, CLIENT_TUNNELLING, settings()->silence_timeout);
    return conclude(client, step);
}

static enum step run_tunnel(struct client *client)
{
    enum step step = tunnel_advance(client->tunnel);

    if (step == STEP_WAIT)
        return step;
    tunnel_free(TAKE_PTR(client->tunnel));
    return conclude(client, step);
}

static enum step sound(struct client *client)
{
    struct buffer *in = &client->stream.in;
    struct http_head head;
    long len = http_request_parse(buffer_slice(in), 0, &head);
    ssize_t count = len == 0 && !timer_expired(&client->timer) ? stream_fill(&client->stream) : 0;

    if (count > 0 || count == -EAGAIN)
        return count > 0 ? STEP_AGAIN : STEP_WAIT;
    if (len <= 0) {
        stream_abort(&client->stream);
        return STEP_DROP;
    }
    client->may_not_speak_http = false;
    return conclude(client, STEP_CLOSE);
}

static enum step flush(struct client *client)
{
    int status = stream_flush(&client->stream);

    if (status < 0)
        return status == -EAGAIN && !timer_expired(&client->timer) ? STEP_WAIT : STEP_DROP;
    if (client->closing || stopping) {
        stream_half_close(&client->stream);
        return enter(client, CLIENT_DRAINING,
                     client->admission == ADMITTED ? DRAIN_TIMEOUT : TURNED_AWAY_DRAIN_TIMEOUT);
    }
    client->between = true;
    enter(client, CLIENT_AWAITING, settings()->idle_timeout);

    /* Some requests are answered without ever waiting. A stream of those must not hold the loop. */
    if (buffer_len(&client->stream.in) || client->stream.watch.readable)
        task_yield(&client->task);
    return STEP_WAIT;
}

static enum step drain(struct client *client)
{
    for (int round = 0; round < ROUNDS_PER_TURN; round++) {
        struct buffer *in = &client->stream.in;

        buffer_clear(in);

        ssize_t count = stream_fill(&client->stream);

        if (timer_expired(&client->timer) || (count <= 0 && count != -EAGAIN))
            return STEP_DROP;
        if (count == -EAGAIN)
            return stopping ? STEP_DROP : STEP_WAIT;
    }
    return client_yield(client);
}

static void client_free(struct client *client)
{
    request_free(client->request);
    tunnel_free(client->tunnel);
    site_free(client->site);
    origin_leave(client->origin, client->share, client->admission);
    --*client->load;
    stream_close(&client->stream);
    timer_release(&client->timer);
    task_cancel(&client->task);
    LIST_REMOVE(client, entry);
    free(client);
}

static void run(struct task *task)
{
    static enum step (*const states[])(struct client *) = {
        [CLIENT_AWAITING] = await_head,   [CLIENT_SERVING] = run_request,
        [CLIENT_TUNNELLING] = run_tunnel, [CLIENT_FLUSHING] = flush,
        [CLIENT_DRAINING] = drain,        [CLIENT_SOUNDING] = sound,
    };
    struct client *client = CONTAINER_OF(task, struct client, task);
    enum step step;

    do
        step = states[client->state](client);
    while (step == STEP_AGAIN);

    if (step == STEP_WAIT)
        stream_rest(&client->stream);
    else
        client_free(client);
}

static void turn_away(struct client *client)
{
    static const char *const messages[] = {
        [FULL_FOR_SANDBOX] = "this sandbox has too many connections open; close some, or raise "
                             "gateway.max_connections_per_sandbox",
        [FULL_FOR_OPERATOR] = OPERATOR_IS_FULL,
        [FULL_FOR_ALL] = "the gateway has too many connections open; raise gateway.max_connections "
                         "and its descriptor limit",
    };
    struct slice message = slice_of(messages[client->admission]);

    refusal_write(stream_output(&client->stream),
                  &(struct refusal_reply){REFUSAL_RATE_LIMITED, message, .closes = true});
    governor_record(
        &(struct frame_request){.sandbox = client->origin->sandbox, .link = client->origin->link},
        REFUSAL_RATE_LIMITED);
    conclude(client, STEP_CLOSE);
}

/* From here on a captured connection is a CONNECT like any other. */
static void await_first_head(struct client *client)
{
    const struct site *site = client->site;

    if (site)
        buffer_printf(pool_lend(&client->stream.in), "CONNECT %s HTTP/1.1\r\n\r\n",
                      host_port_format(site->host.name, site->port).text);
    enter(client, CLIENT_AWAITING, settings()->head_timeout);
}

void client_start(const struct arrival *arrival, atomic_size_t *load)
{
    struct client *client = NEW(struct client);

    client->task.run = run;
    client->timer.task = &client->task;
    client->origin = arrival->origin;
    client->share = arrival->origin->share;
    client->has_operator = arrival->origin->sandbox.len > 0;
    client->admission = arrival->admission;
    client->approach = arrival->approach;
    client->site = site_of_arrival(arrival);
    client->may_not_speak_http = client->site != NULL;
    client->load = load;
    LIST_INSERT_HEAD(&clients, client, entry);

    /* A new socket is writable, so its first event comes at once. */
    if (watch_edges(&client->stream.watch, arrival->fd, &client->task) < 0 ||
        (client->approach == APPROACH_CAPTURED && !client->site)) {
        stream_abort(&client->stream);
        client_free(client);
    } else if (client->admission == ADMITTED) {
        await_first_head(client);
    } else {
        turn_away(client);
    }
}

bool client_join_operator(struct client *client, struct slice operator_name)
{
    if (client->has_operator)
        return true;

    struct connection_share *share = share_of(operator_name);

    client->has_operator =
        share_move(client->share, share, connection_limits_of(snapshot_current()->config));
    if (client->has_operator)
        client->share = share;
    return client->has_operator;
}

void clients_stop(void)
{
    struct client *client;

    stopping = true;
    LIST_FOREACH(client, &clients, entry)
        task_wake(&client->task);
}

bool clients_are_stopping(void)
{
    return stopping;
}

void clients_close_all(void)
{
    leases_interrupt();
    for (struct client *client = LIST_FIRST(&clients), *next; client; client = next) {
        next = LIST_NEXT(client, entry);
        client_free(client);
    }
}
