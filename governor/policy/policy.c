#include "governor/policy/policy.h"

#include "common/memory.h"
#include "governor/policy/routes.h"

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

static struct ruling decide_route(const struct route_index *routes,
                                  const struct operator_config *who,
                                  const struct frame_request *request)
{
    struct route_match match = route_index_match(routes, request, who->environment_kind);
    struct ruling ruling;

    if (match.deny || !match.allow) {
        bool push = slice_ends_with(request->normalised, SLICE("/git-receive-pack"));

        ruling = denial(REFUSAL_CAPABILITY_DENIED, match.deny ? CAUSE_DENY_RULE
                                                   : push     ? CAUSE_PUSH_UNLISTED
                                                              : CAUSE_ROUTE_UNLISTED);
        ruling.provider_rule = match.deny;
        return ruling;
    }
    return (struct ruling){
        .verdict = who->synthetic ? VERDICT_SYNTHETIC : VERDICT_ALLOW,
        .hold = match.approve != NULL,
        .provider_rule = match.approve ?: match.allow,
    };
}

static struct ruling decide_provider(const struct profile_index *index,
                                     const struct operator_config *who,
                                     const struct frame_request *request)
{
    const struct route_index *routes = hashmap_get(&index->routes, request->provider);
    AUTO(buffer_release) struct buffer storage = {0};
    struct frame_request push;

    if (!routes)
        return denial(REFUSAL_CAPABILITY_DENIED, CAUSE_PROVIDER_UNLISTED);
    if (route_announces_push(request, &push, &storage)) {
        struct ruling ruling = decide_route(routes, who, &push);

        if (ruling.verdict == VERDICT_DENY)
            return ruling;
    }
    return decide_route(routes, who, request);
}

struct ruling policy_decide(const struct policy *policy, const struct operator_config *who,
                            const struct host_index *granted, const struct frame_request *request)
{
    switch (request->path) {
    case PATH_CONNECT:
        return decide_connect(index_of(policy, who), who, granted, request);
    case PATH_PROVIDER:
        return decide_provider(index_of(policy, who), who, request);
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
