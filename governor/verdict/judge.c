#include "governor/verdict/judge.h"

#include <stdarg.h>

#include "common/base/memory.h"
#include "common/config/host_advice.h"

#define NEW_TOKEN "Make one on the host with: sudo tower token create "

void judge_deny(struct judgement *judgement, enum refusal refusal, const char *format, ...)
{
    char text[512];
    va_list args;

    if (judged_denied(judgement))
        return;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    buffer_append(judgement->message, slice_of(text));
    judgement->ruling = (struct ruling){.verdict = VERDICT_DENY, .refusal = refusal};
}

static void judge_known_token(struct judgement *judgement, const struct token *token)
{
    enum token_state state = token_state_at(token, judgement->now);

    if (state == TOKEN_REVOKED)
        judge_deny(judgement, REFUSAL_INVALID_TOKEN, "the token was revoked. " NEW_TOKEN "%s",
                   token->operator_name);
    else if (state == TOKEN_EXPIRED)
        judge_deny(judgement, REFUSAL_INVALID_TOKEN, "the token expired at %s. " NEW_TOKEN "%s",
                   clock_format(token->expires).text, token->operator_name);
    else if (*token->sandbox && !slice_equal(slice_of(token->sandbox), judgement->request->sandbox))
        judge_deny(judgement, REFUSAL_INVALID_TOKEN,
                   "the token belongs to one `tower run`, and works only inside it. " NEW_TOKEN
                   "%s",
                   token->operator_name);
    else if (!judgement->who)
        judge_deny(judgement, REFUSAL_INVALID_TOKEN,
                   "the token's operator, %s, is no longer in tower.yaml. Add it again, or use "
                   "another operator's token.",
                   token->operator_name);
}

/* With no token, the listener of a run or the link of a container stands for its own. */
static const struct token *find_token(const struct governor *governor,
                                      const struct frame_request *request)
{
    if (request->token_hash.len)
        return tokens_by_hash(&governor->tokens, request->token_hash);

    const struct run *run = runs_find(&governor->runs, request->sandbox);
    const char *id =
        run ? json_text_at(run->started, "token_id") : hashmap_get(&governor->links, request->link);

    return id ? tokens_by_id(&governor->tokens, id) : NULL;
}

void judge_token(struct judgement *judgement)
{
    const struct governor *governor = judgement->governor;
    struct slice hash = judgement->request->token_hash;
    const struct token *token = judgement->token = find_token(governor, judgement->request);

    if (token)
        judgement->who = config_operator(governor->policy->config, slice_of(token->operator_name));

    if (!store_available(governor->store) && !judgement->is_running)
        judge_deny(judgement, REFUSAL_ENFORCEMENT_UNAVAILABLE,
                   "the governor has lost its database. Service returns with it; on the host, see: "
                   "tower status");
    else if (token)
        judge_known_token(judgement, token);
    else if (hash.len == 0)
        judge_deny(judgement, REFUSAL_INVALID_TOKEN,
                   "the request has no runtime token. Send $NAIVE_RUNTIME_TOKEN as the API key, or "
                   "as the proxy's password.");
    else
        judge_deny(judgement, REFUSAL_INVALID_TOKEN,
                   "the token is not known. " NEW_TOKEN "OPERATOR");
}

static bool is_read_by_admin(const struct judgement *judgement)
{
    const struct governor *governor = judgement->governor;
    const struct run *run = runs_find(&governor->runs, judgement->request->sandbox);

    return judgement->asked_by_admin ||
           (run &&
            config_admin_name(governor->policy->config, json_number_at(run->started, "uid")));
}

const struct host_index *judged_grants(const struct judgement *judgement)
{
    const struct frame_request *request = judgement->request;

    if (request->path != PATH_CONNECT && !want_first(request->wants, WANT_FETCH).kind)
        return NULL;
    return grants_of(&judgement->governor->grants, judgement->who->name, judgement->now);
}

/* A person is shown the whole of what they approve, and neither of these is held as a whole. */
static void judge_late_hold(struct judgement *judgement)
{
    struct want want = judgement->ruling.want;
    enum request_part part = judgement->request->part;

    if (!judgement->ruling.hold || (part != PART_REST && part != PART_MESSAGE))
        return;
    judgement->ruling.hold = false; /* Unless it is for a want, the first lease was approved. */
    if (!want.kind)
        return;
    if (part == PART_REST)
        judge_deny(judgement, REFUSAL_TOO_LARGE,
                   "the request needs approval, and its body could not be held in memory for that. "
                   "Raise gateway.max_held_body.");
    else
        judge_deny(judgement, REFUSAL_APPROVAL_DENIED,
                   "a message on a WebSocket cannot wait for approval. Make the call over HTTP.");
    judgement->ruling.want = want;
}

char *question_key(const struct token *token, const struct frame_request *request)
{
    return xasprintf("%s %.*s %u", token ? token->id.text : "", SLICE_ARG(request->host),
                     request->port);
}

/* The terms are those of the grant that a refusal would advise. Nobody is asked about a provider's
 * own host: a yes would let the runtime's token out in the place of a key. */
static void ask_about_unlisted(struct judgement *judgement)
{
    const struct frame_request *request = judgement->request;
    const struct config *config = judgement->governor->policy->config;
    struct host host;

    if (!judgement->who->profile->ask || judgement->ruling.cause != CAUSE_HOST_UNLISTED ||
        request->path != PATH_CONNECT || frame_request_is_lookup(request) ||
        host_parse(request->host, &host) < 0 || !host_is_grantable(&host) ||
        provider_at_host(config, judgement->who, request->host, request->port))
        return;

    AUTO(free) char *key = question_key(judgement->token, request);

    if (hashmap_get(&judgement->governor->declined, slice_of(key))) {
        judgement->ruling.refusal = REFUSAL_APPROVAL_DENIED;
        return;
    }
    judgement->ruling = (struct ruling){
        .verdict = VERDICT_ALLOW,
        .hold = true,
        .asks = true,
        .grants = (host_is_plainly_private(&host) ? GRANT_PRIVATE : 0) |
                  (port_opens_without_tls(request->port) ? GRANT_ANY_PROTOCOL : 0) |
                  (host.family == AF_UNSPEC ? GRANT_CHECK_ADDRESSES : 0),
    };
}

void judge_rules(struct judgement *judgement)
{
    struct governor *governor = judgement->governor;

    if (judged_denied(judgement))
        return;
    judgement->ruling = policy_decide(governor->policy, judgement->who, judged_grants(judgement),
                                      judgement->request);
    ask_about_unlisted(judgement);
    if (judged_denied(judgement))
        ruling_describe(&judgement->ruling, governor->policy->config, judgement->who,
                        judgement->request, is_read_by_admin(judgement), judgement->message);
    judge_late_hold(judgement);
}

/* 0 where there is none. An agent that has run out of tokens can still push its work. */
static uint64_t token_limit(const struct judgement *judgement)
{
    const struct frame_request *request = judgement->request;

    if (judgement->ruling.verdict != VERDICT_ALLOW || request->path != PATH_PROVIDER ||
        request->part == PART_REST || !judgement->who->profile->limits.tokens_per_day)
        return 0;

    const struct provider *provider =
        config_provider(judgement->governor->policy->config, request->provider);

    return provider->usage == USAGE_NONE ? 0 : judgement->who->profile->limits.tokens_per_day;
}

uint64_t judged_reserve(const struct judgement *judgement)
{
    return token_limit(judgement) ? judgement->request->reserve : 0;
}

bool judged_short_of_tokens(const struct judgement *judgement)
{
    struct budgets *budgets = &judgement->governor->budgets;

    return judged_reserve(judgement) &&
           budget_tokens_today(budgets, judgement->who->name, judgement->now) +
                   budget_reserved(budgets, judgement->who->name) >=
               token_limit(judgement);
}

void judge_token_budget(struct judgement *judgement)
{
    const struct operator_config *who = judgement->who;
    uint64_t used, limit = token_limit(judgement);

    if (limit == 0)
        return;
    used = budget_tokens_today(&judgement->governor->budgets, who->name, judgement->now);
    if (used >= limit)
        judge_deny(
            judgement, REFUSAL_BUDGET_EXCEEDED,
            "operator %s has used %ju of its %ju tokens for today. Wait for 00:00 UTC, or "
            "raise profiles.%s.limits.tokens_per_day in tower.yaml and run: sudo tower reload",
            who->name, (uintmax_t)used, (uintmax_t)limit, who->profile->name);
}

void judge_rate(struct judgement *judgement)
{
    const struct operator_config *who = judgement->who;
    uint64_t limit = judged_denied(judgement) ? 0 : who->profile->limits.requests_per_minute;

    if (limit == 0)
        return;
    judgement->retry_after =
        budget_rate_wait(&judgement->governor->budgets, who->name, limit, judgement->now);
    if (judgement->retry_after)
        judge_deny(
            judgement, REFUSAL_RATE_LIMITED,
            "operator %s has made its %ju requests for this minute. Retry in %u s, or raise "
            "profiles.%s.limits.requests_per_minute in tower.yaml and run: sudo tower reload",
            who->name, (uintmax_t)limit, judgement->retry_after, who->profile->name);
}
