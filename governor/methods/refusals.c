/* Adds to each refused host what the policy would say of it now. */
#include "common/config/host_advice.h"
#include "common/net/address_class.h"
#include "governor/access/record.h"
#include "governor/audit/methods.h"
#include "governor/methods/methods.h"

static bool is_private_literal(struct slice name)
{
    struct host host;

    return host_parse(name, &host) == 0 && host.family != AF_UNSPEC &&
           address_classify(&host.address, host.family) != ADDRESS_PUBLIC;
}

static json_t *describe_standing(struct governor *governor, const struct operator_config *who,
                                 struct slice host, uint16_t port)
{
    struct frame_request request = {.path = PATH_CONNECT, .host = host, .port = port};
    struct ruling ruling = policy_decide(
        governor->policy, who, grants_of(&governor->grants, who->name, clock_realtime()), &request);
    const struct host_grant *grant = grant_of_rule(ruling.connect_rule);

    if (ruling.cause == CAUSE_DENY_RULE)
        return json_pack("{s:s,s:i}", "state", "denied", "line", ruling.connect_rule->rule.line);
    if (is_private_literal(host) && !(ruling.grants & GRANT_PRIVATE))
        return json_pack("{s:s}", "state", "private");
    if (!ruling.connect_rule)
        return json_pack("{s:s}", "state", "unlisted");
    return json_pack("{s:s,s:s,s:b,s:o*}", "state", grant ? "granted" : "listed", "subject",
                     ruling.connect_rule->host, "private", ruling.grants & GRANT_PRIVATE, "expires",
                     grant ? time_to_json(grant->expires) : NULL);
}

static void amend_refusal(struct governor *governor, json_t *refusal)
{
    const struct config *config = governor->policy->config;
    const struct operator_config *who =
        config_operator(config, slice_of(json_text_at(refusal, "operator")));
    struct slice host = slice_of(json_text_at(refusal, "host"));
    struct slice reason = slice_of(json_text_at(refusal, "reason"));
    uint16_t port = json_number_at(refusal, "port");
    bool is_unlisted = slice_equal(reason, slice_of(refusal_code(REFUSAL_HOST_NOT_ALLOWED)));
    AUTO(buffer_release) struct buffer advice = {0};

    if (!who || !host.len || !is_unlisted)
        return;
    json_object_set_new(refusal, "now",
                        describe_standing(governor, who, host, port ?: CONNECT_DEFAULT_PORT));

    const struct provider *provider = provider_at_host(config, who, host, port);
    if (!provider)
        return;
    provider_advise_route(&advice, who, provider, "sudo tower reload");
    json_object_set_new(refusal, "instead", text_to_json(buffer_slice(&advice)));
}

static void amend_refusals(struct rpc_call *call)
{
    json_t *refusal;
    size_t i;

    json_array_foreach(json_object_get(call->result, "refusals"), i, refusal)
        amend_refusal(call->context, refusal);
}

int method_audit_refusals(struct rpc_call *call)
{
    call->amend = amend_refusals;
    return audit_method_refusals(((struct governor *)call->context)->audit, call);
}
