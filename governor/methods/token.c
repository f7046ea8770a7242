#include "common/base/memory.h"
#include "governor/access/links.h"
#include "governor/methods/change.h"
#include "governor/methods/ending.h"
#include "governor/methods/methods.h"
#include "governor/methods/withdrawal.h"
#include "governor/verdict/server.h"

#define DEFAULT_TTL_SECONDS (30 * DAY / SECOND)
#define PAGE_LEN 1000

int method_token_create(struct rpc_call *call)
{
    struct governor *governor = call->context;
    struct token token = {.sandbox = "", .created = clock_realtime()};
    AUTO(secret_free) struct secret *text = NULL;
    const struct operator_config *who;
    json_int_t ttl = json_object_get(call->params, "sandbox") ? 0 : DEFAULT_TTL_SECONDS;
    struct record record;
    int r = rpc_unpack(call, "{s:s,s?I,s?s}", "operator", &token.operator_name, "ttl_seconds", &ttl,
                       "sandbox", &token.sandbox);

    if (r >= 0 && json_object_get(call->params, "sandbox") && !*token.sandbox)
        r = error_set_code(&call->error, EINVAL, "bad_params", "the sandbox's name is empty");
    if (r >= 0)
        r = config_require_operator(governor->policy->config, token.operator_name, &who,
                                    &call->error);
    if (r >= 0)
        r = change_expiry(call, ttl, token.created, &token.expires);
    if (r < 0)
        return r;

    text = token_generate(&governor->tokens, &token);
    call->result = json_pack("{s:s,s:s,s:o}", "id", token.id.text, "token", text->bytes, "expires",
                             time_to_json(token.expires));
    record = token_to_record(&token);
    change_begin(call, &record, 1);
    change_add_row(call, token.operator_name, "token.create", "%s for %s%s%s", token.id.text,
                   token.operator_name, *token.sandbox ? " in sandbox " : "", token.sandbox);
    return change_end(call);
}

static json_t *token_describe(const struct token *token, uint64_t now)
{
    static const char *const states[] = {
        [TOKEN_LIVE] = "live", [TOKEN_EXPIRED] = "expired", [TOKEN_REVOKED] = "revoked"};

    return json_pack("{s:s,s:s,s:s?,s:s,s:o,s:o}", "id", token->id.text, "operator",
                     token->operator_name, "sandbox", *token->sandbox ? token->sandbox : NULL,
                     "state", states[token_state_at(token, now)], "created",
                     time_to_json(token->created), "expires", time_to_json(token->expires));
}

/* In pages, so that a long list does not hold up the loop. */
int method_token_list(struct rpc_call *call)
{
    const struct tokens *tokens = &((struct governor *)call->context)->tokens;
    const char *operator_name = NULL, *from = NULL;
    const struct token *token;
    uint64_t now = clock_realtime();
    json_t *listed;
    int all = false;
    int r =
        rpc_unpack(call, "{s?s,s?b,s?s}", "operator", &operator_name, "all", &all, "from", &from);

    if (r < 0 || (r = require_store(call)) < 0)
        return r;
    token = from ? tokens_by_id(tokens, from) : tokens->oldest;
    if (from && !token)
        return error_set_code(&call->error, ESTALE, "conflict",
                              "the list has changed. Start again.");

    for (listed = json_array(); token && json_array_size(listed) < PAGE_LEN; token = token->newer)
        if ((all || token_state_at(token, now) == TOKEN_LIVE) &&
            (!operator_name || strcmp(token->operator_name, operator_name) == 0))
            json_array_append_new(listed, token_describe(token, now));
    call->result = json_pack("{s:o,s:s?}", "tokens", listed, "next", token ? token->id.text : NULL);
    return from || json_array_size(listed) ? 0 : require_operator(call, operator_name);
}

static int revoke_one(struct rpc_call *call, const char *id)
{
    const struct token *token = tokens_by_id(&((struct governor *)call->context)->tokens, id);

    if (!token)
        return require_store(call)
                   ?: error_set_code(
                          &call->error, ENOENT, "not_found",
                          "there is no token with the id \"%.12s\". `tower token list` shows "
                          "the ids.",
                          id);

    AUTO(free) char *subject = xasprintf("%s of operator %s", id, token->operator_name);

    call->result = json_pack("{s:i}", "revoked", !token->revoked);
    return token->revoked ? 0 : withdraw(call, WITHDRAWN_TOKEN, id, token->operator_name, subject);
}

/* An operator that has left the configuration may still have tokens, which would return with it. */
static int revoke_of_operator(struct rpc_call *call, const char *name)
{
    const struct governor *governor = call->context;
    uint64_t now = store_sure_time(governor->store);
    const struct token *last = NULL;
    json_int_t count = 0;

    for (const struct token *token = governor->tokens.oldest; token; token = token->newer) {
        if (token->revoked || (token->expires && token->expires <= now) ||
            strcmp(token->operator_name, name) != 0)
            continue;
        last = token;
        count++;
    }
    call->result = json_pack("{s:I}", "revoked", count);
    if (!last)
        return require_store(call) ?: require_operator(call, name);

    AUTO(free)
    char *subject = count == 1 ? xasprintf("%s of operator %s", last->id.text, name)
                               : xasprintf("%lld tokens of operator %s", count, name);

    return withdraw(call, WITHDRAWN_OPERATOR, name, name, subject);
}

int method_token_revoke(struct rpc_call *call)
{
    const char *id = NULL, *operator_name = NULL;
    int r = rpc_unpack(call, "{s?s,s?s}", "id", &id, "operator", &operator_name);

    if (r < 0 || (r = require_records(call)) < 0)
        return r;
    if (!id == !operator_name)
        return error_set_code(&call->error, EINVAL, "bad_params", "give either id or operator");
    return id ? revoke_one(call, id) : revoke_of_operator(call, operator_name);
}

static int read_sandbox(struct rpc_call *call, const char **sandbox)
{
    int r = rpc_unpack(call, "{s:s}", "sandbox", sandbox);

    if (r >= 0 && !**sandbox)
        return error_set_code(&call->error, EINVAL, "bad_params", "the sandbox's name is empty");
    return r < 0 ? r : require_store(call);
}

/* Only a run has rows of its own. Another sandbox, such as a container, just loses its tokens. */
int method_sandbox_end(struct rpc_call *call)
{
    struct governor *governor = call->context;
    struct revocation revocation = {0};
    const char *sandbox;
    int r = read_sandbox(call, &sandbox);

    if (r < 0)
        return r;
    if (runs_find(&governor->runs, slice_of(sandbox)))
        return ending_join(call, sandbox, false);
    revocation_add_sandbox(&revocation, &governor->tokens, sandbox);
    audit_sandbox_ended(governor->audit, slice_of(sandbox));
    if (revocation.count == 0)
        return 0;
    verdict_server_review(governor->verdicts);
    change_begin(call, revocation.records, revocation.count);
    for (size_t i = 0; i < revocation.count; i++)
        change_add_row(call,
                       tokens_by_id(&governor->tokens, revocation.records[i].key)->operator_name,
                       "token.revoke", "%s of sandbox %s", revocation.records[i].key, sandbox);
    free(revocation.records);
    return change_end(call);
}

int method_run_end(struct rpc_call *call)
{
    const char *sandbox;
    int r = read_sandbox(call, &sandbox);

    return r < 0 ? r : ending_join(call, sandbox, true);
}

int method_token_link(struct rpc_call *call)
{
    const struct token *token;
    const char *id, *address;
    struct host host;
    int r = rpc_unpack(call, "{s:s,s:s}", "id", &id, "address", &address);

    if (r < 0 || (r = require_store(call)) < 0)
        return r;
    token = tokens_by_id(&((struct governor *)call->context)->tokens, id);
    if (!token || host_parse(slice_of(address), &host) < 0 || host.family == AF_UNSPEC)
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "give the id of a token, and the address of its container");

    struct record record = link_to_record(host.name, token);

    change_begin(call, &record, 1);
    change_add_row(call, token->operator_name, "token.link", "%s at %s", id, host.name);
    return change_end(call);
}
