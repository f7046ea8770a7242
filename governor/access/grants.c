#include "governor/access/grants.h"

#include "common/memory.h"

struct record grant_to_record(const char *id, const struct grant_terms *terms)
{
    return (struct record){
        .kind = GRANT_KIND,
        .key = id,
        .expires = terms->expires,
        .value =
            json_pack("{s:i,s:s,s:s,s:s,s:i,s:b,s:b,s:I,s:I}", "version", RECORD_VERSION,
                      "operator", terms->operator_name, "actor", terms->actor, "host", terms->host,
                      "port", terms->port, "private", terms->may_be_private, "tls", terms->tls,
                      "created", (json_int_t)terms->created, "expires", (json_int_t)terms->expires),
    };
}

json_t *grant_describe(const char *id, const struct grant_terms *terms)
{
    return json_pack("{s:s,s:s,s:s,s:i,s:b,s:b,s:s,s:o,s:o}", "id", id, "operator",
                     terms->operator_name, "host", terms->host, "port", terms->port, "private",
                     terms->may_be_private, "tls", terms->tls, "actor", terms->actor, "created",
                     time_to_json(terms->created), "expires", time_to_json(terms->expires));
}

struct grant_terms grant_terms_of(const struct host_grant *grant)
{
    return (struct grant_terms){
        .operator_name = grant->operator_name,
        .actor = grant->actor,
        .host = grant->host.text,
        .port = grant->port.first,
        .may_be_private = grant->rule.may_be_private,
        .tls = grant->rule.tls,
        .created = grant->created,
        .expires = grant->expires,
    };
}

const struct host_grant *grant_of_rule(const struct connect_rule *rule)
{
    return rule && rule->rule.line == 0 ? (const struct host_grant *)rule : NULL;
}

static struct host_grant *grant_from_record(const struct record *record)
{
    const char *operator_name, *actor, *host;
    int port, may_be_private, tls;
    json_int_t created, expires;
    struct host_pattern pattern;
    struct host_grant *grant;
    struct error ignored;

    if (!record_unpack(record, "{s:s,s:s,s:s,s:i,s:b,s:b,s:I,s:I}", "operator", &operator_name,
                       "actor", &actor, "host", &host, "port", &port, "private", &may_be_private,
                       "tls", &tls, "created", &created, "expires", &expires) ||
        host_pattern_parse(host, &pattern, &(uint16_t){0}, &ignored) < 0)
        return NULL;

    grant = NEW(struct host_grant);
    *grant = (struct host_grant){
        .rule = {.rule.environments = ALL_ENVIRONMENTS,
                 .kind = pattern.kind,
                 .host = grant->host.text,
                 .address = pattern.host.address,
                 .prefix = pattern.prefix,
                 .ports = &grant->port,
                 .port_count = 1,
                 .may_be_private = may_be_private,
                 .tls = tls},
        .port = {port, port},
        .id = xstrdup(record->key),
        .name = xasprintf("grant %s", record->key),
        .operator_name = xstrdup(operator_name),
        .actor = xstrdup(actor),
        .host = host_pattern_format(&pattern),
        .created = created,
        .expires = expires,
    };
    grant->rule.rule.name = grant->name;
    return grant;
}

static void grant_free(void *value)
{
    struct host_grant *grant = value;

    free(grant->id);
    free(grant->name);
    free(grant->operator_name);
    free(grant->actor);
    free(grant);
}

static void index_free(void *index)
{
    host_index_release(index);
    free(index);
}

static void index_grant(struct grants *grants, const struct host_grant *grant)
{
    struct slice name = slice_of(grant->operator_name);
    struct host_index *index = hashmap_get(&grants->by_operator, name);

    if (!index) {
        index = NEW(struct host_index);
        hashmap_put(&grants->by_operator, name, index);
    }
    host_index_add(index, &grant->rule);
    if (grant->expires && (!grants->next_expiry || grant->expires < grants->next_expiry))
        grants->next_expiry = grant->expires;
}

bool grants_apply(struct grants *grants, const struct record *record)
{
    struct host_grant *known = hashmap_remove(&grants->by_id, slice_of(record->key));
    struct host_grant *grant = grant_from_record(record);
    bool was_known = known;

    if (known) {
        grant_free(known);
        grants->stale = true;
    }
    if (grant) {
        hashmap_put(&grants->by_id, slice_of(grant->id), grant);
        index_grant(grants, grant);
    }
    return was_known;
}

void grants_expire(struct grants *grants, uint64_t now)
{
    struct hashmap_walk walk = {0};

    if (!grants->stale && (!grants->next_expiry || now < grants->next_expiry))
        return;
    hashmap_clear(&grants->by_operator, index_free);
    grants->stale = false;
    grants->next_expiry = 0;
    for (struct hashmap_entry *entry; (entry = hashmap_next(&grants->by_id, &walk));) {
        const struct host_grant *grant = entry->value;

        if (grant->expires && now >= grant->expires)
            grant_free(hashmap_remove(&grants->by_id, slice_of(grant->id)));
        else
            index_grant(grants, grant);
    }
}

const struct host_index *grants_of(struct grants *grants, const char *operator_name, uint64_t now)
{
    grants_expire(grants, now);
    return hashmap_get(&grants->by_operator, slice_of(operator_name));
}

void grants_release(struct grants *grants)
{
    hashmap_clear(&grants->by_operator, index_free);
    hashmap_clear(&grants->by_id, grant_free);
    *grants = (struct grants){0};
}
