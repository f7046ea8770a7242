#include "governor/policy/policy.h"

#include "common/base/memory.h"
#include "governor/policy/routes.h"
#include "governor/policy/wants.h"

#define TOOL_PATTERNS_MAX ((size_t)96 * 1024) /* Two such lists fit a frame. */

struct profile_index {
    struct host_index hosts;
    struct hashmap routes; /* provider name -> struct route_index */
};

static void compile_profile(struct profile_index *index, const struct profile *profile)
{
    for (size_t i = 0; i < profile->connect_count; i++)
        host_index_add(&index->hosts, &profile->connect[i]);

    for (size_t i = 0; i < profile->provider_count; i++) {
        const struct provider_rule *rule = &profile->providers[i];
        struct slice name = slice_of(rule->provider->name);
        struct route_index *routes = hashmap_get(&index->routes, name);

        if (!routes) {
            routes = NEW(struct route_index);
            hashmap_put(&index->routes, name, routes);
        }
        route_index_add(routes, rule);
    }
}

struct policy *policy_compile(struct config *config)
{
    struct policy *policy = NEW(struct policy);

    policy->config = config;
    policy->profiles = xcalloc(config->profile_count + 1, sizeof(*policy->profiles));
    for (size_t i = 0; i < config->profile_count; i++)
        compile_profile(&policy->profiles[i], &config->profiles[i]);
    return policy;
}

static void routes_free(void *routes)
{
    route_index_release(routes);
    free(routes);
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    for (size_t i = 0; i < policy->config->profile_count; i++) {
        host_index_release(&policy->profiles[i].hosts);
        hashmap_clear(&policy->profiles[i].routes, routes_free);
    }
    free(policy->profiles);
    config_free(policy->config);
    free(policy);
}

static const struct profile_index *index_of(const struct policy *policy,
                                            const struct operator_config *who)
{
    return &policy->profiles[who->profile - policy->config->profiles];
}

static struct ruling denial(enum refusal refusal, enum cause cause)
{
    return (struct ruling){.verdict = VERDICT_DENY, .refusal = refusal, .cause = cause};
}

static void match_host(const struct host_index *index, const struct host *host,
                       struct host_query query, struct host_match *match)
{
    if (host->family == AF_UNSPEC)
        host_index_match_name(index, slice_of(host->name), query, match);
    else
        host_index_match_address(index, &host->address, query, match);
}

static struct ruling decide_connect(const struct profile_index *index,
                                    const struct operator_config *who,
                                    const struct host_index *granted,
                                    const struct frame_request *request)
{
    struct host_query query = {who->environment_kind, request->port};
    struct host_match match = {0};
    struct ruling ruling;
    struct host host;

    if (host_parse(request->host, &host) < 0)
        return denial(REFUSAL_HOST_NOT_ALLOWED, CAUSE_HOST_UNLISTED);
    match_host(&index->hosts, &host, query, &match);
    if (granted)
        match_host(granted, &host, query, &match);

    if (match.deny || !match.allow) {
        ruling =
            denial(REFUSAL_HOST_NOT_ALLOWED, match.deny ? CAUSE_DENY_RULE : CAUSE_HOST_UNLISTED);
        ruling.connect_rule = match.deny;
        return ruling;
    }
    /* The addresses are wanted even with no range denied: a reload may deny one later. */
    return (struct ruling){
        .verdict = VERDICT_ALLOW,
        .hold = match.approve != NULL,
        .grants = (match.may_be_private ? GRANT_PRIVATE : 0) |
                  (match.any_protocol ? GRANT_ANY_PROTOCOL : 0) |
                  (host.family == AF_UNSPEC ? GRANT_CHECK_ADDRESSES : 0),
        .connect_rule = match.approve ?: match.allow,
    };
}

static bool could_be_allowed(const struct profile_index *index, const struct operator_config *who,
                             const struct host_index *granted, struct slice name)
{
    const struct host_index *rules = &index->hosts;

    if (who->profile->ask)
        return host_index_leaves_open(rules, name, who->environment_kind,
                                      (struct port_range){1, UINT16_MAX});
    return host_index_could_allow(rules, rules, name, who->environment_kind) ||
           (granted && host_index_could_allow(granted, rules, name, who->environment_kind));
}

/* A refusal has the cause that a connection to the usual port would meet. */
static struct ruling decide_lookup(const struct profile_index *index,
                                   const struct operator_config *who,
                                   const struct host_index *granted,
                                   const struct frame_request *request)
{
    struct frame_request usual = {.host = request->host, .port = CONNECT_DEFAULT_PORT};
    struct host host;

    if (host_parse(request->host, &host) < 0 || host.family != AF_UNSPEC)
        return denial(REFUSAL_HOST_NOT_ALLOWED, CAUSE_HOST_UNLISTED);
    if (could_be_allowed(index, who, granted, slice_of(host.name)))
        return (struct ruling){.verdict = VERDICT_ALLOW};
    return decide_connect(index, who, granted, &usual);
}

static void keep_first(const struct provider_rule **kept, const struct provider_rule *rule)
{
    if (!*kept || rule->rule.line < (*kept)->rule.line)
        *kept = rule;
}

static struct ruling decide_question(const struct route_match *match,
                                     const struct question *question)
{
    const struct provider_rule *allow = NULL, *approve = NULL, *deny = NULL;
    bool allows_model = false, guards_want = false;

    for (size_t i = 0; i < match->allowing.count; i++) {
        const struct provider_rule *rule = match->allowing.rules[i];

        if (rule_allows(rule, question))
            keep_first(&allow, rule);
        else
            allows_model |=
                question->want.kind &&
                rule_allows(rule, &(struct question){question->request, question->model});
    }
    for (size_t i = 0; i < match->guarding.count; i++) {
        const struct provider_rule *rule = match->guarding.rules[i];

        if (!rule_guards(rule, question))
            continue;
        keep_first(rule->rule.deny ? &deny : &approve, rule);
        guards_want |= rule_names_wants(rule);
    }

    struct ruling ruling = {
        .verdict = VERDICT_ALLOW, .hold = approve, .provider_rule = approve ?: allow};

    if (deny || !allow) {
        ruling = denial(REFUSAL_CAPABILITY_DENIED, deny ? CAUSE_DENY_RULE : CAUSE_WANT_UNLISTED);
        ruling.provider_rule = deny;
    }
    if (ruling.cause == CAUSE_WANT_UNLISTED && !allows_model)
        ruling.want = (struct want){WANT_MODEL, question->model.name};
    else if (ruling.cause == CAUSE_WANT_UNLISTED || guards_want)
        ruling.want = question->want.kind ? question->want : question->model;
    return ruling;
}

/* Keeps the first denial, or else the first hold, and of those rather one that is for a want. */
static void combine(struct ruling *all, struct ruling next)
{
    if (!all->refusal &&
        (next.refusal || (next.hold && !(all->hold && all->want.kind)) || !ruling_rule(all)))
        *all = next;
}

static bool is_for_rules(struct want want)
{
    return want.kind != WANT_MODEL && want.kind != WANT_FETCH && want.kind != WANT_METHOD;
}

static void decide_under_model(const struct route_match *match, struct question question,
                               struct ruling *ruling)
{
    struct slice wants = question.request->wants;
    struct question each = question;
    bool wants_any = false;

    while (!ruling->refusal && want_next(&wants, &each.want))
        if (is_for_rules(each.want)) {
            combine(ruling, decide_question(match, &each));
            wants_any = true;
        }
    if (!wants_any)
        combine(ruling, decide_question(match, &question));
}

static struct ruling decide_route(struct route_index *routes, const struct operator_config *who,
                                  const struct frame_request *request)
{
    struct route_match match = route_index_match(routes, request, who->environment_kind);
    struct question question = {request, {WANT_NOTHING, SLICE("")}};
    struct ruling ruling = {0};

    if (!want_first(request->wants, WANT_MODEL).kind)
        decide_under_model(&match, question, &ruling);
    for (struct slice wants = request->wants; want_next(&wants, &question.model);)
        if (question.model.kind == WANT_MODEL)
            decide_under_model(&match, question, &ruling);

    if (ruling.cause == CAUSE_WANT_UNLISTED && match.allowing.count == 0)
        return denial(REFUSAL_CAPABILITY_DENIED,
                      match.is_guarded ? CAUSE_PATH_GUARDED
                      : slice_ends_with(request->normalised, SLICE("/git-receive-pack"))
                          ? CAUSE_PUSH_UNLISTED
                          : CAUSE_ROUTE_UNLISTED);
    return ruling;
}

bool policy_fetch_as_connect(const struct frame_request *call, struct want fetch, struct host *host,
                             struct frame_request *connect)
{
    *connect = (struct frame_request){
        .sandbox = call->sandbox, .token_hash = call->token_hash, .path = PATH_CONNECT};
    if (host_port_parse(fetch.name, 0, host, &connect->port) < 0)
        return false;
    connect->host = slice_of(host->name);
    return true;
}

static struct ruling decide_provider(const struct profile_index *index,
                                     const struct operator_config *who,
                                     const struct host_index *granted,
                                     const struct frame_request *request)
{
    struct route_index *routes = hashmap_get(&index->routes, request->provider);
    AUTO(buffer_release) struct buffer storage = {0};
    struct frame_request other;
    struct ruling ruling;
    struct want want;

    if (!routes)
        return denial(REFUSAL_CAPABILITY_DENIED, CAUSE_PROVIDER_UNLISTED);
    if (route_announces_push(request, &other, &storage) &&
        (ruling = decide_route(routes, who, &other)).refusal)
        return ruling;

    ruling = decide_route(routes, who, request);
    for (struct slice wants = request->wants; !ruling.refusal && want_next(&wants, &want);) {
        struct ruling next;
        struct host host;

        if (want.kind == WANT_METHOD) {
            other = *request;
            other.method = want.name;
            next = decide_route(routes, who, &other);
        } else if (want.kind == WANT_FETCH) {
            policy_fetch_as_connect(request, want, &host, &other);
            next = decide_connect(index, who, granted, &other);
            next.grants = 0; /* The gateway dials the provider alone. */
        } else {
            continue;
        }
        next.want = next.want.kind ? next.want : want;
        combine(&ruling, next);
    }
    if (!ruling.refusal && who->synthetic)
        ruling.verdict = VERDICT_SYNTHETIC;
    return ruling;
}

static void list_patterns(const struct provider_rule *rule, struct buffer *out)
{
    if (!rule->tools.count && !rule->mcp_methods.count)
        buffer_append(out, SLICE("*\n"));
    for (size_t i = 0; i < rule->tools.count; i++)
        if (buffer_len(out) + strlen(rule->tools.items[i]) < TOOL_PATTERNS_MAX)
            buffer_printf(out, "%s\n", rule->tools.items[i]);
}

void policy_list_tools(const struct policy *policy, const struct operator_config *who,
                       const struct frame_request *request, struct buffer *shown,
                       struct buffer *hidden)
{
    struct route_index *routes = hashmap_get(&index_of(policy, who)->routes, request->provider);
    struct route_match match = route_index_match(routes, request, who->environment_kind);

    for (size_t i = 0; i < match.allowing.count; i++)
        list_patterns(match.allowing.rules[i], shown);
    for (size_t i = 0; i < match.guarding.count; i++)
        if (match.guarding.rules[i]->rule.deny)
            list_patterns(match.guarding.rules[i], hidden);
}

struct ruling policy_decide(const struct policy *policy, const struct operator_config *who,
                            const struct host_index *granted, const struct frame_request *request)
{
    switch (request->path) {
    case PATH_CONNECT:
        return (frame_request_is_lookup(request) ? decide_lookup : decide_connect)(
            index_of(policy, who), who, granted, request);
    case PATH_PROVIDER:
        return decide_provider(index_of(policy, who), who, granted, request);
    case PATH_REGION:
        if (!who->profile->region_api)
            return denial(REFUSAL_CAPABILITY_DENIED, CAUSE_REGION_UNLISTED);
        return (struct ruling){.verdict = VERDICT_ALLOW};
    case PATH_NONE:
        break;
    }
    return denial(REFUSAL_UNKNOWN_ROUTE, CAUSE_NONE);
}

uint32_t policy_permit_addresses(const struct policy *policy, const struct operator_config *who,
                                 struct slice addresses, uint16_t port)
{
    struct host_query query = {who->environment_kind, port};
    uint32_t permitted = 0;

    for (size_t i = 0; i < addresses.len / FRAME_ADDRESS_LEN; i++) {
        struct host_match match = {0};
        struct in6_addr address;

        memcpy(&address, addresses.ptr + i * FRAME_ADDRESS_LEN, sizeof(address));
        host_index_match_address(&index_of(policy, who)->hosts, &address, query, &match);
        if (!match.deny)
            permitted |= UINT32_C(1) << i;
    }
    return permitted;
}
