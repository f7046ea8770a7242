#include "gateway/request/inject.h"

#include "common/base/memory.h"
#include "common/keys/crypto.h"
#include "gateway/request/source.h"
#include "gateway/request/upstream_head.h"
#include "gateway/upstream/exchange.h"
#include "gateway/upstream/token_cache.h"

/* The request that fetches the token may be on another thread, so the others look in on it. */
#define TOKEN_POLL (10 * MSEC)

struct token_wait {
    struct buffer holder;
    uint64_t since;
    struct timer poll;
    struct token_exchange *exchange; /* Set while this request has the claim. */
};

static enum step adopt_token(struct request *request, json_t *directives)
{
    request->credential = credential_parse(directives, request->routing.route->provider->redact);
    vault_use_release(&request->use);
    if (!request->credential)
        return request_fail(request, REFUSAL_VAULT_UNAVAILABLE, 0,
                            "the fetched token cannot be put in a request");
    return request_move(request, stage_forward);
}

static enum step fail_exchange(struct request *request, const struct dial_failure *failure)
{
    return request_fail(request, failure->refusal, 0, "%s", failure->error.message);
}

static enum step fetch_token(struct request *request)
{
    struct token_wait *wait = request->token_wait;
    struct fetched_token token = {0};
    struct dial_failure failure;
    int status = exchange_advance(wait->exchange, &token, &failure);
    AUTO(json_decref) json_t *directives = token.directives;

    if (status == -EAGAIN)
        return STEP_WAIT;
    exchange_free(TAKE_PTR(wait->exchange));
    if (status < 0) {
        token_cache_give_up(buffer_slice(&wait->holder), &failure);
        return fail_exchange(request, &failure);
    }
    token_cache_store(buffer_slice(&wait->holder), request->use.credential->cache_key, directives,
                      token.lifetime);
    return adopt_token(request, directives);
}

static enum step find_token(struct request *request)
{
    const struct credential *answer = request->use.credential;
    struct token_wait *wait = request->token_wait;
    struct dial_failure failure;
    AUTO(json_decref) json_t *directives = NULL;
    enum token_state state = token_cache_claim(buffer_slice(&wait->holder), answer->cache_key,
                                               wait->since, &directives, &failure);

    if (state == TOKEN_READY)
        return adopt_token(request, directives);
    if (state == TOKEN_FAILED)
        return fail_exchange(request, &failure);
    if (state == TOKEN_COMING) {
        timer_start(&wait->poll, TOKEN_POLL);
        return STEP_WAIT;
    }
    if (!answer->exchange) { /* The token that vaultd was told of has expired since. */
        token_cache_give_up(buffer_slice(&wait->holder), NULL);
        inject_release(request);
        return request_move(request, stage_inject);
    }
    wait->exchange = exchange_new(answer->exchange, request->snapshot, request->routing.route,
                                  &request->client->task);
    return request_move(request, fetch_token);
}

static enum step await_vault(struct request *request)
{
    struct vault_use *use = &request->use;

    if (use->waiting)
        return STEP_WAIT;
    if (use->refusal == REFUSAL_CREDENTIAL_MISSING &&
        request->routing.route->provider->key_is_optional)
        return request_move(request, stage_forward);
    if (!use->credential)
        return request_fail(request, use->refusal, 0, "%s", use->message);
    if (request->token_wait && use->credential->cache_key)
        return request_move(request, find_token);
    request->credential = TAKE_PTR(use->credential);
    return request_move(request, stage_forward);
}

static void name_holder(struct buffer *holder, const struct request *request)
{
    buffer_append(holder, request->lease->identity.key);
    buffer_append(holder, request->routing.asked.provider);
}

/* Told of a token that is still good, vaultd signs nothing and keeps the client secret. */
static json_t *describe_kept_token(struct request *request)
{
    struct token_wait *wait = request->token_wait = NEW(struct token_wait);

    wait->since = clock_monotonic();
    wait->poll.task = &request->client->task;
    name_holder(&wait->holder, request);

    json_t *key = token_cache_key(buffer_slice(&wait->holder));

    return key ? json_pack("{s:o}", "cached_key", key) : NULL;
}

static json_t *hash_of(struct slice body)
{
    return json_string(digest_format(sha256(body)).text);
}

/* NULL if some of it is not UTF-8. */
static json_t *describe_for_signing(struct request *request)
{
    const struct routing *routing = &request->routing;
    const struct body_source *source = &request->source;
    AUTO(buffer_release) struct buffer path = {0};
    AUTO(json_decref) json_t *headers = json_array();

    for (size_t i = 0; i < request->head->header_count; i++) {
        const struct http_header *each = &request->head->headers[i];

        if (upstream_head_forwards(request, each) &&
            json_array_append_new(headers,
                                  json_pack("{s:s%, s:s%}", "name", each->name.ptr, each->name.len,
                                            "value", each->value.ptr, each->value.len)) < 0)
            return NULL;
    }
    upstream_head_write_path(&path, request);
    return json_pack(
        "{s:{s:s%, s:s, s:s, s:s#, s:O, s:b, s:o*}}", "request", "method",
        routing->asked.method.ptr, routing->asked.method.len, "host", routing->route->authority,
        "path", buffer_string(&path), "query",
        routing->asked.query.len ? routing->asked.query.ptr : "", (int)routing->asked.query.len,
        "headers", headers, "has_body", !source->body.ended || source->body.len, "body_sha256",
        source->body.ended && source->body.len ? hash_of(buffer_slice(&source->kept)) : NULL);
}

static bool signature_needs_body(const struct request *request)
{
    if (!request->routing.route->signs || request->routing.route->is_object_store)
        return false;
    for (size_t i = 0; i < request->head->header_count; i++)
        if (slice_equal_nocase(request->head->headers[i].name, SLICE("x-amz-content-sha256")))
            return false;
    return true;
}

enum step stage_inject(struct request *request)
{
    const struct route *route = request->routing.route;
    json_t *extra = NULL;
    enum step step;

    if (signature_needs_body(request) && !source_hold(request, &step))
        return step;
    if (!lease_has_fresh_ticket(request->lease))
        return STEP_WAIT;
    if (route->signs && !(extra = describe_for_signing(request)))
        return request_fail(request, REFUSAL_BAD_REQUEST, 0,
                            "a request can be signed only if its head is UTF-8");
    if (route->exchanges)
        extra = describe_kept_token(request);
    vault_use_start(&request->use, &request->client->task, route, &request->lease->identity, extra);
    return request_move(request, await_vault);
}

void inject_rejected(const struct request *request)
{
    if (request->token_wait)
        token_cache_forget(buffer_slice(&request->token_wait->holder));
}

void inject_release(struct request *request)
{
    struct token_wait *wait = request->token_wait;

    if (wait) {
        if (wait->exchange)
            token_cache_give_up(buffer_slice(&wait->holder), NULL);
        exchange_free(wait->exchange);
        timer_release(&wait->poll);
        buffer_release(&wait->holder);
        free(TAKE_PTR(request->token_wait));
    }
    vault_use_release(&request->use);
    credential_unref(TAKE_PTR(request->credential));
}
