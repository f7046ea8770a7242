#include "gateway/request/request.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "gateway/request/inject.h"
#include "gateway/request/inspect.h"
#include "gateway/request/invariants.h"
#include "gateway/request/refuse.h"
#include "gateway/request/source.h"
#include "gateway/request/tunnel.h"

static bool is_proxied(const struct request *request)
{
    return request->routing.target.form != TARGET_ORIGIN && !request->client->site;
}

bool request_is_from_git(const struct request *request)
{
    return request->head &&
           slice_starts_with(http_head_value(request->head, HEADER_USER_AGENT), SLICE("git/"));
}

/* Only if the request has been read to its end is it known where the next one starts. */
static bool survives_refusal(struct request *request, enum refusal refusal)
{
    return request->head && request->head->keep_alive && refusal != REFUSAL_BAD_REQUEST &&
           !request->client->may_not_speak_http &&
           body_discard(&request->source.body, &request->client->stream);
}

static enum step cut_short(struct request *request)
{
    if (request->download.framing == FRAMING_UNTIL_CLOSE) {
        stream_abort(&request->client->stream);
        return STEP_DROP;
    }
    /* What came before an upstream's fault is delivered. After a revocation, nothing more is. */
    return request_refused_lease(request) || request->timed_out ? STEP_DROP : STEP_CLOSE;
}

static enum step refuse(struct request *request, struct refusal_reply reply)
{
    /* The governor's denial of the rest has a row of its own. */
    if (request->lease && !(request->rest && request->rest->was_denied))
        request->lease->outcome.refusal = reply.refusal;
    if (request->lease && request->replied)
        return cut_short(request);

    reply.proxied = is_proxied(request);
    reply.plain_text = request_is_from_git(request);
    reply.head_only = request_method_is(request, "HEAD");
    reply.closes = !survives_refusal(request, reply.refusal);

    uint16_t status = refusal_write(stream_output(&request->client->stream), &reply);

    if (request->lease)
        request->lease->outcome.status = status;
    return reply.closes ? STEP_CLOSE : STEP_KEEP;
}

const struct held_lease *request_refused_lease(const struct request *request)
{
    if (request->lease->state == LEASE_REFUSED)
        return request->lease;
    return request->rest && request->rest->state == LEASE_REFUSED ? request->rest : NULL;
}

enum step request_refuse_as(struct request *request, const struct held_lease *refused)
{
    return refuse(request, (struct refusal_reply){refused->refusal, refused->message,
                                                  .retry_after = refused->retry_after});
}

enum step request_fail(struct request *request, enum refusal refusal, uint16_t status,
                       const char *format, ...)
{
    char message[sizeof(((struct error *)0)->message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    /* It may quote the provider, who may be quoting the credential. */
    if (request->credential)
        mask_apply(request->credential->mask, message, strlen(message));
    return refuse(request, (struct refusal_reply){refusal, slice_of(message), status});
}

void request_end_head(struct request *request, uint16_t status, bool may_keep)
{
    struct buffer *out = stream_output(&request->client->stream);

    request->replied = true;
    request->lease->outcome.status = status;
    request->keeps_connection = may_keep && !clients_are_stopping() && request->head->keep_alive &&
                                request->source.body.ended;
    if (!request->keeps_connection)
        buffer_append(out, SLICE("Connection: close\r\n"));
    else if (request->head->minor_version == 0)
        buffer_append(out, SLICE("Connection: keep-alive\r\n"));
    buffer_append(out, SLICE("\r\n"));
}

static void choose_destination(struct request *request)
{
    const struct route *route = request->routing.route;
    const struct http_target *target = &request->routing.target;
    uint8_t grants = request->lease->grants;
    struct destination *to = &request->destination;

    if (route) {
        const struct url *url = &route->upstream->url;

        *to =
            (struct destination){.host = &url->host,
                                 .key = {route->serial, url->port, route->upstream->may_be_private},
                                 .tls = url->tls,
                                 .roots = route->roots,
                                 .direct = !url->tls && host_is_loopback(&url->host)};
    } else {
        bool tls = request->routing.adds_tls;

        *to = (struct destination){
            .host = &target->host,
            .key = {request->snapshot->serial, target->port, grants & GRANT_PRIVATE, tls},
            .tls = tls,
            .tunnel = target->form == TARGET_AUTHORITY,
            .direct = host_is_loopback(&target->host)};
    }
    to->snapshot = request->snapshot;
    to->lease = grants & GRANT_CHECK_ADDRESSES ? request->lease : NULL;
}

bool request_dial(struct request *request, enum step *step)
{
    if (request->upstream)
        return true;

    struct dial_failure failure;
    int status = dial_advance(&request->dial, &request->destination, &request->client->task,
                              &request->upstream, &failure);

    if (status == -EAGAIN)
        *step = STEP_WAIT;
    else if (status < 0)
        *step = request_fail(request, failure.refusal, 0, "%s", failure.error.message);
    else
        request->sent_before = request->upstream->stream.sent;
    return status == 0;
}

enum step stage_verdict(struct request *request)
{
    if (inspect_fault(request))
        return request_fail(request, REFUSAL_BAD_REQUEST, 0, "%s", inspect_fault(request));
    if (!client_join_operator(request->client, request->lease->identity.operator_name))
        return request_fail(request, REFUSAL_RATE_LIMITED, 0, OPERATOR_IS_FULL);
    if (request->lease->state == LEASE_PENDING)
        return request_move(request, stage_hold_for_approval);
    if (request->lease->synthetic)
        return request_move(request, stage_synthesise);
    choose_destination(request);
    if (request->destination.tunnel)
        return request_move(request, stage_connect);
    return request_move(request, inject_is_needed(request) ? stage_inject : stage_forward);
}

/* git and Java send their credentials only when asked, so the first try is no violation. */
static enum step stage_challenge(struct request *request)
{
    request->client->challenged = true;
    return request_fail(request, REFUSAL_INVALID_TOKEN, 0,
                        "no runtime token came; set the proxy to http://tower:TOKEN@HOST:PORT");
}

static struct request *request_new(struct client *client)
{
    struct request *request = NEW(struct request);

    request->client = client;
    request->snapshot = snapshot_ref(snapshot_current());
    request->routing.asked.sandbox = client->origin->sandbox;
    request->routing.asked.link = client->origin->link;
    if (client->site) {
        const struct capture_note *note = &client->site->note;

        request->routing.asked.pid = note->pid;
        request->routing.asked.comm =
            (struct slice){note->comm, strnlen(note->comm, sizeof(note->comm))};
    }
    return request;
}

void request_ask_governor(struct request *request)
{
    inspect_describe(request);
    request->stage = stage_verdict;
    request->lease =
        lease_open(&request->client->task, &request->routing.asked, request->routing.refusal,
                   request_settings(request)->governor_timeout);
}

static struct request *reject_head(struct client *client, struct http_fault fault)
{
    struct request *request = request_new(client);
    bool too_large = fault.status == 414 || fault.status == 431;

    request->routing.refusal = too_large ? REFUSAL_TOO_LARGE : REFUSAL_BAD_REQUEST;
    request->routing.status = fault.status;
    request->routing.reason = fault.reason;
    request_ask_governor(request);
    return request;
}

struct request *request_too_slow(struct client *client)
{
    return reject_head(client, (struct http_fault){408, "the head took too long to arrive"});
}

/* The head's slices point into the input, so the request takes that block over. */
static void take_head_bytes(struct request *request, struct buffer *in, size_t len)
{
    struct slice rest = slice_skip(buffer_slice(in), len);

    request->head_bytes = *in;
    *in = (struct buffer){0};
    if (rest.len)
        buffer_append(pool_lend(in), rest);
}

static void route(struct request *request)
{
    const struct client *client = request->client;
    const struct origin *origin = client->origin;
    const struct site *site = client->site && client->site->serves_http ? client->site : NULL;

    route_request(&request->routing, request->head, request->snapshot,
                  &(struct route_context){client->stream.watch.fd,
                                          origin->sandbox.len ? origin->share->operator_name : NULL,
                                          origin_is_identified(origin),
                                          client->approach == APPROACH_SOCKET,
                                          site ? &site->host : NULL, site ? site->port : 0});
    if (site)
        request->routing.asked.token_hash =
            (struct slice){site->token_hash, site->has_token ? TOKEN_HASH_LEN : 0};
}

/* The first request on a connection that has had its verdict. */
static void take_over_verdict(struct request *request, struct site *site)
{
    request->lease = TAKE_PTR(site->lease);
    request->upstream = TAKE_PTR(site->upstream);
    request->stage = stage_verdict;
}

struct request *request_parse(struct client *client)
{
    AUTO(free) struct http_head *head = xmalloc(sizeof(*head));
    long len = http_request_parse(buffer_slice(&client->stream.in), client->head_seen, head);

    if (len <= 0)
        return len ? reject_head(client, head->fault) : NULL;

    struct request *request = request_new(client);

    take_head_bytes(request, &client->stream.in, len);
    request->source.body = body_of(head);
    request->head = TAKE_PTR(head);
    route(request);

    if (client->site && client->site->lease && !request->routing.refusal)
        take_over_verdict(request, client->site);
    else if (is_proxied(request) && !request->routing.refusal && !request_has_identity(request) &&
             !client->challenged)
        request->stage = stage_challenge;
    else if (inspect_begin(request))
        request->stage = stage_read_ahead;
    else
        request_ask_governor(request);
    return request;
}

static enum step run_stage(struct request *request)
{
    const struct routing *routing = &request->routing;
    struct held_lease *lease = request->lease;

    if (!lease)
        return request->stage(request);
    if (lease_poll(lease) == LEASE_ASKING)
        return STEP_WAIT;
    if (routing->refusal)
        return request_fail(request, routing->refusal, routing->status, "%s", routing->reason);
    if (request->rest)
        lease_poll(request->rest);
    if (request_refused_lease(request))
        return inspect_refuses_in_kind(request)
                   ? stage_refuse_in_kind(request)
                   : request_refuse_as(request, request_refused_lease(request));
    if (clients_are_stopping() && lease->state != LEASE_GRANTED)
        return request_fail(request, REFUSAL_INTERRUPTED, 0,
                            "the gateway is stopping; send it again");
    /* Room in the budget must not set off a call whose caller has given up. */
    if (lease->state == LEASE_WAITING)
        return request->client->stream.watch.peer_closed ? STEP_DROP : STEP_WAIT;
    if (request->client->stream.watch.broken && !request->replied)
        return STEP_DROP;
    return request->stage(request);
}

static enum step run_checked(struct request *request)
{
    enum step step = run_stage(request);
    const char *broken = request_broken_invariant(request, step);

    if (!broken)
        return step;
    log_error("dropped a request that broke an invariant: %s", broken);
    tunnel_free(TAKE_PTR(request->client->tunnel));
    return STEP_DROP;
}

enum step request_advance(struct request *request)
{
    struct timer *timer = &request->client->timer;
    enum step step;

    /* Only this request's own events wake it, so being woken is the end of a silence. */
    request->timed_out = timer_expired(timer);
    if (!request->fixed_deadline)
        timer_start(timer, request_settings(request)->silence_timeout);
    do
        step = run_checked(request);
    while (step == STEP_AGAIN);

    if (request->upstream)
        stream_rest(&request->upstream->stream);
    return step;
}

void request_open_bill(struct request *request)
{
    request->bill = (struct bill){request->lease, &request->routing.asked,
                                  reading_forecast(&request->reading), request->reading.batch};
    if (request->routing.route->provider->usage == USAGE_NONE)
        request->bill.forecast.cost = COST_NONE;
}

static void close_lease(struct request *request)
{
    struct frame_outcome *outcome = &request->lease->outcome;

    outcome->request_bytes = request->source.body.len;
    outcome->response_bytes += request->download.body.len;
    if (request->routing.asked.path == PATH_PROVIDER && outcome->sent) {
        struct meter *meter = request->download.filter.meter;

        if (!request->bill.lease)
            request_open_bill(request);
        bill_settle(&request->bill, meter ? meter_read(meter) : NULL);
    }
    if (request->rest) {
        request->rest->outcome = *outcome;
        request->rest->outcome.tokens = (struct token_counts){0};
    }
    lease_close(request->rest);
    lease_close(request->lease);
}

void request_free(struct request *request)
{
    if (!request)
        return;
    dial_free(request->dial);
    inject_release(request);
    if (request->lease)
        close_lease(request);
    connection_free(request->upstream);
    reply_filter_release(&request->download.filter);
    timer_release(&request->download.gathering);
    source_release(request);
    inspect_end(request);
    reading_release(&request->reading);
    buffer_release(&request->fault);
    route_release(&request->routing);
    snapshot_unref(request->snapshot);
    pool_reclaim(&request->head_bytes);
    free(request->probe);
    free(request->head);
    free(request);
}
