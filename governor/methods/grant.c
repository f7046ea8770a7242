#include "common/base/memory.h"
#include "common/config/host_advice.h"
#include "common/net/address_class.h"
#include "governor/methods/change.h"
#include "governor/methods/methods.h"
#include "governor/methods/people.h"
#include "governor/methods/withdrawal.h"

#define HOSTS_MAX 1024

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

/* All but the host. The port is 0 if none is given. */
static int read_terms(struct rpc_call *call, struct grant_terms *terms)
{
    int may_be_private = false, tls = true;
    json_int_t ttl = 0, port = 0;
    int r = rpc_unpack(call, "{s?s,s?I,s?I,s?b,s?b}", "operator", &terms->operator_name, "port",
                       &port, "ttl_seconds", &ttl, "private", &may_be_private, "tls", &tls);

    if (r < 0)
        return r;
    if (port < 0 || port > UINT16_MAX)
        return error_set_code(&call->error, EINVAL, "bad_params", "give one port, from 1 to 65535");
    terms->port = port;
    terms->may_be_private = may_be_private;
    terms->tls = tls;
    terms->created = clock_realtime();
    return change_expiry(call, ttl, terms->created, &terms->expires);
}

struct new_grant {
    struct grant_terms terms;
    struct address_text host;
    struct record_id id;
};

static int plan_grant(struct rpc_call *call, const struct operator_config *who, const char *host,
                      struct new_grant *grant)
{
    struct grant_terms *terms = &grant->terms;
    struct host_pattern pattern;
    uint16_t port = 0;

    if (!host)
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "give `host`, or a list of `hosts`, as text");
    if (host_pattern_parse(host, &pattern, &port, &call->error) < 0)
        return error_set_code(&call->error, EINVAL, "bad_params", "%s", call->error.message);
    if (port && terms->port && port != terms->port)
        return error_set_code(&call->error, EINVAL, "bad_params", "give one port, from 1 to 65535");
    terms->port = port ?: terms->port ?: CONNECT_DEFAULT_PORT;
    grant->host = host_pattern_format(&pattern);
    terms->host = grant->host.text;
    grant->id = grants_id_for(&((struct governor *)call->context)->grants, terms);
    return check_effective(call, who, &pattern, terms);
}

static json_t *describe_new(const struct config *config, const struct operator_config *who,
                            const struct new_grant *grant)
{
    json_t *shown = grant_describe(grant->id.text, &grant->terms);
    const struct provider *provider =
        provider_at_host(config, who, slice_of(grant->terms.host), grant->terms.port);

    if (provider)
        json_object_set_new(shown, "provider", json_string(provider->name));
    return shown;
}

static int store_grants(struct rpc_call *call, struct new_grant *grants, size_t count)
{
    AUTO(free) struct record *records = xcalloc(count, sizeof(*records));

    for (size_t i = 0; i < count; i++)
        records[i] = grant_to_record(grants[i].id.text, &grants[i].terms);
    change_begin(call, records, count);
    for (size_t i = 0; i < count; i++) {
        AUTO(free) char *subject = grant_subject(grants[i].id.text, &grants[i].terms);

        change_add_row(call, grants[i].terms.operator_name, "grant.create", "%s", subject);
    }
    return change_end(call);
}

static bool repeats_earlier(const struct new_grant *first, const struct new_grant *grant)
{
    for (; first < grant; first++)
        if (first->terms.port == grant->terms.port && !strcmp(first->host.text, grant->host.text))
            return true;
    return false;
}

int method_grant_create(struct rpc_call *call)
{
    const struct config *config = ((struct governor *)call->context)->policy->config;
    const json_t *hosts = json_object_get(call->params, "hosts");
    size_t given = json_array_size(hosts) ?: 1, count = 0;
    AUTO(free) char *actor = change_actor(call);
    struct grant_terms terms = {.actor = actor};
    const struct operator_config *who;
    int r = read_terms(call, &terms);

    if (r >= 0 && given > HOSTS_MAX)
        r = error_set_code(&call->error, E2BIG, "bad_params", "give at most %d hosts at once",
                           HOSTS_MAX);
    if (r < 0 || (r = choose_operator(call, terms.operator_name, &who)) < 0)
        return r;
    terms.operator_name = who->name;

    AUTO(free) struct new_grant *grants = xcalloc(given, sizeof(*grants));
    AUTO(json_decref) json_t *shown = json_array();

    for (size_t i = 0; i < given; i++) {
        grants[count].terms = terms;
        r = plan_grant(call, who,
                       hosts ? json_string_value(json_array_get(hosts, i))
                             : json_text_at(call->params, "host"),
                       &grants[count]);
        if (r < 0)
            return r;
        if (!repeats_earlier(grants, &grants[count]))
            json_array_append_new(shown, describe_new(config, who, &grants[count++]));
    }
    call->result =
        hosts ? json_pack("{s:O}", "grants", shown) : json_incref(json_array_get(shown, 0));
    return store_grants(call, grants, count);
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
    listed = json_array();
    for (struct hashmap_entry *entry; (entry = hashmap_next(&grants->by_id, &walk));) {
        struct grant_terms terms = grant_terms_of(entry->value);

        if (grant_holds(entry->value, clock_realtime()) &&
            (!operator_name || strcmp(terms.operator_name, operator_name) == 0))
            json_array_append_new(listed, grant_describe(entry->key, &terms));
    }
    sort_by_fields(listed, (const char *const[]){"created", "host", NULL});
    call->result = json_pack("{s:o}", "grants", listed);
    return json_array_size(listed) ? 0 : require_operator(call, operator_name);
}

int method_grant_revoke(struct rpc_call *call)
{
    const struct governor *governor = call->context;
    const char *id;
    int r = rpc_unpack(call, "{s:s}", "id", &id);

    if (r < 0 || (r = require_records(call)) < 0)
        return r;

    const struct host_grant *grant = hashmap_get(&governor->grants.by_id, slice_of(id));

    if (!grant || (grant->expires && grant->expires <= store_sure_time(governor->store)))
        return require_store(call)
                   ?: error_set_code(
                          &call->error, ENOENT, "not_found",
                          "there is no grant \"%.64s\". `tower grant list` shows those in force.",
                          id);

    struct grant_terms terms = grant_terms_of(grant);
    AUTO(free) char *subject = grant_subject(id, &terms);

    call->result = grant_describe(id, &terms);
    return withdraw(call, WITHDRAWN_GRANT, id, terms.operator_name, subject);
}
