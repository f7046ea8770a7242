#include "common/address_class.h"
#include "common/config/host_advice.h"
#include "common/memory.h"
#include "governor/methods/change.h"
#include "governor/methods/methods.h"
#include "governor/methods/people.h"

/* The deny rule that covers all of the pattern, if the first one found does. */
static const struct rule *denied_by(const struct policy *policy, const struct operator_config *who,
                                    const struct host_pattern *pattern, uint16_t port)
{
    AUTO(free)
    char *sample =
        xasprintf("%s%s", pattern->kind == PATTERN_BELOW ? "any." : "", pattern->host.name);
    struct frame_request request = {.path = PATH_CONNECT, .host = slice_of(sample), .port = port};
    struct ruling ruling = policy_decide(policy, who, NULL, &request);
    const struct connect_rule *deny = ruling.connect_rule;

    if (ruling.cause != CAUSE_DENY_RULE || deny->prefix > pattern->prefix ||
        (pattern->kind == PATTERN_BELOW && deny->kind != PATTERN_BELOW))
        return NULL;
    return &deny->rule;
}

/* A grant that could never take effect would only mislead. */
static int check_effective(struct rpc_call *call, const struct operator_config *who,
                           const struct host_pattern *pattern, const struct grant_terms *terms)
{
    const struct governor *governor = call->context;
    const struct host *host = &pattern->host;
    const struct rule *deny = denied_by(governor->policy, who, pattern, terms->port);
    enum address_class class =
        host->family == AF_UNSPEC ? ADDRESS_PUBLIC : address_classify(&host->address, host->family);

    if (deny)
        return error_set_code(&call->error, EPERM, "denied_by_rule",
                              "the rule at line %u of tower.yaml denies %s, and a deny wins over "
                              "a grant. Remove that rule, then run `sudo tower reload`.",
                              deny->line, terms->host);
    if (class == ADDRESS_FORBIDDEN && !strchr(terms->host, '/'))
        return error_set_code(&call->error, EPERM, "private_address",
                              "%s is link-local or names no single host, and is never dialled",
                              terms->host);
    if (class == ADDRESS_PRIVATE && !terms->may_be_private)
        return error_set_code(&call->error, EPERM, "private_address",
                              "%s is a private address. If you mean it, add --private.",
                              terms->host);
    return 0;
}

/* Granting a host again changes that grant, rather than leaving two to revoke. */
static struct record_id id_for(const struct grants *grants, const struct grant_terms *terms)
{
    struct hashmap_walk walk = {0};
    struct record_id id;

    for (struct hashmap_entry *entry; (entry = hashmap_next(&grants->by_id, &walk));) {
        const struct host_grant *grant = entry->value;

        if (grant->port.first == terms->port && strcmp(grant->host.text, terms->host) == 0 &&
            strcmp(grant->operator_name, terms->operator_name) == 0) {
            snprintf(id.text, sizeof(id.text), "%s", grant->id);
            return id;
        }
    }
    do
        id = record_id_new();
    while (hashmap_get(&grants->by_id, slice_of(id.text)));
    return id;
}

static int commit(struct rpc_call *call, struct record record, const char *action,
                  const struct grant_terms *terms)
{
    call->result = grant_describe(record.key, terms);
    return change_commit(call, &record, 1, action, "%s: %s for %s%s%s%s%s", record.key,
                         host_port_format(terms->host, terms->port).text, terms->operator_name,
                         terms->may_be_private ? ", private" : "",
                         terms->tls ? "" : ", without TLS", terms->expires ? ", until " : "",
                         terms->expires ? clock_format(terms->expires).text : "");
}

static int read_terms(struct rpc_call *call, struct grant_terms *terms,
                      struct host_pattern *pattern)
{
    int may_be_private = false, tls = true;
    json_int_t ttl = 0, port = 0;
    const char *host;
    int r = rpc_unpack(call, "{s?s,s:s,s?I,s?I,s?b,s?b}", "operator", &terms->operator_name, "host",
                       &host, "port", &port, "ttl_seconds", &ttl, "private", &may_be_private, "tls",
                       &tls);

    if (r < 0)
        return r;
    if (host_pattern_parse(host, pattern, &terms->port, &call->error) < 0)
        return error_set_code(&call->error, EINVAL, "bad_params", "%s", call->error.message);
    if (port < 0 || port > UINT16_MAX || (port && terms->port && port != terms->port))
        return error_set_code(&call->error, EINVAL, "bad_params", "give one port, from 1 to 65535");

    terms->port = terms->port ?: port ?: CONNECT_DEFAULT_PORT;
    terms->may_be_private = may_be_private;
    terms->tls = tls;
    terms->created = clock_realtime();
    return change_expiry(call, ttl, terms->created, &terms->expires);
}

int method_grant_create(struct rpc_call *call)
{
    struct governor *governor = call->context;
    AUTO(free) char *actor = change_actor(call);
    struct grant_terms terms = {.actor = actor};
    const struct operator_config *who;
    struct host_pattern pattern;
    struct address_text host;
    struct record_id id;
    int r = read_terms(call, &terms, &pattern);

    if (r >= 0)
        r = choose_operator(call, terms.operator_name, &who);
    if (r < 0)
        return r;
    terms.operator_name = who->name;
    host = host_pattern_format(&pattern);
    terms.host = host.text;
    r = check_effective(call, who, &pattern, &terms);
    if (r < 0 || json_is_true(json_object_get(call->params, "only_check")))
        return r;

    id = id_for(&governor->grants, &terms);
    r = commit(call, grant_to_record(id.text, &terms), "grant.create", &terms);

    const struct provider *provider =
        provider_at_host(governor->policy->config, who, slice_of(terms.host), terms.port);
    if (provider)
        json_object_set_new(call->result, "provider", json_string(provider->name));
    return r;
}

int method_grant_list(struct rpc_call *call)
{
    struct grants *grants = &((struct governor *)call->context)->grants;
    const char *operator_name = NULL;
    struct hashmap_walk walk = {0};
    json_t *listed;
    int r = rpc_unpack(call, "{s?s}", "operator", &operator_name);

    if (r < 0 || (r = require_store(call)) < 0)
        return r;
    grants_expire(grants, clock_realtime());
    listed = json_array();
    for (struct hashmap_entry *entry; (entry = hashmap_next(&grants->by_id, &walk));) {
        struct grant_terms terms = grant_terms_of(entry->value);

        if (!operator_name || strcmp(terms.operator_name, operator_name) == 0)
            json_array_append_new(listed, grant_describe(entry->key, &terms));
    }
    sort_by_fields(listed, (const char *const[]){"created", NULL});
    call->result = json_pack("{s:o}", "grants", listed);
    return json_array_size(listed) ? 0 : require_operator(call, operator_name);
}

int method_grant_revoke(struct rpc_call *call)
{
    struct grants *grants = &((struct governor *)call->context)->grants;
    const struct host_grant *grant;
    struct grant_terms terms;
    const char *id;
    int r = rpc_unpack(call, "{s:s}", "id", &id);

    if (r < 0 || (r = require_store(call)) < 0)
        return r;
    grants_expire(grants, clock_realtime());
    grant = hashmap_get(&grants->by_id, slice_of(id));
    if (!grant)
        return error_set_code(
            &call->error, ENOENT, "not_found",
            "there is no grant \"%.64s\". `tower grant list` shows those in force.", id);
    terms = grant_terms_of(grant);
    return commit(call, (struct record){GRANT_KIND, id}, "grant.revoke", &terms);
}
