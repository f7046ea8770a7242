#include "governor/access/grants.h"

#include <stdio.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/memory.h"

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

static char *target_of(const struct grant_terms *terms)
{
    return xasprintf("%s %s %u", terms->operator_name, terms->host, terms->port);
}

struct record_id grants_id_for(const struct grants *grants, const struct grant_terms *terms)
{
    AUTO(free) char *target = target_of(terms);
    const struct host_grant *like = hashmap_get(&grants->by_target, slice_of(target));
    struct record_id id;

    if (like && !like->barred) {
        snprintf(id.text, sizeof(id.text), "%s", like->id);
        return id;
    }
    do
        id = record_id_new();
    while (hashmap_get(&grants->by_id, slice_of(id.text)));
    return id;
}

char *grant_subject(const char *id, const struct grant_terms *terms)
{
    return xasprintf("%s: %s for %s%s%s%s%s", id, host_port_format(terms->host, terms->port).text,
                     terms->operator_name, terms->may_be_private ? ", private" : "",
                     terms->tls ? "" : ", without TLS", terms->expires ? ", until " : "",
                     terms->expires ? clock_format(terms->expires).text : "");
}

static void forget(struct grants *grants, struct host_grant *grant)
{
    struct grant_terms terms = grant_terms_of(grant);
    AUTO(free) char *target = target_of(&terms);

    if (hashmap_get(&grants->by_target, slice_of(target)) == grant)
        hashmap_remove(&grants->by_target, slice_of(target));
    grant_free(hashmap_remove(&grants->by_id, slice_of(grant->id)));
    grants->stale = true;
}

bool grants_apply(struct grants *grants, const struct record *record)
{
    struct host_grant *known = hashmap_get(&grants->by_id, slice_of(record->key));
    struct host_grant *grant = grant_from_record(record);
    bool was_known = known, barred = known && known->barred;

    if ((known && connect_rule_is_dialled_by_address(&known->rule)) ||
        (grant && connect_rule_is_dialled_by_address(&grant->rule)))
        grants->published_until = 0;
    if (known)
        forget(grants, known);
    if (grant) {
        struct grant_terms terms = grant_terms_of(grant);
        AUTO(free) char *target = target_of(&terms);

        grant->barred = barred;
        hashmap_put(&grants->by_id, slice_of(grant->id), grant);
        hashmap_put(&grants->by_target, slice_of(target), grant);
        if (!grants->stale)
            index_grant(grants, grant);
    }
    return was_known;
}

void grants_bar(struct grants *grants, const char *id)
{
    struct host_grant *grant = hashmap_get(&grants->by_id, slice_of(id));

    if (grant)
        grant->barred = grants->stale = true;
}

void grants_prune(struct grants *grants, uint64_t now)
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(&grants->by_id, &walk));) {
        struct host_grant *grant = entry->value;

        if (grant->expires && grant->expires <= now)
            forget(grants, grant);
    }
}

static void rebuild_index(struct grants *grants, uint64_t now)
{
    struct hashmap_walk walk = {0};

    hashmap_clear(&grants->by_operator, index_free);
    grants->stale = false;
    grants->last_expiry = grants->next_expiry = 0;
    for (struct hashmap_entry *entry; (entry = hashmap_next(&grants->by_id, &walk));) {
        const struct host_grant *grant = entry->value;

        if (grant_holds(grant, now))
            index_grant(grants, grant);
        else if (!grant->barred)
            grants->last_expiry = MAX(grants->last_expiry, grant->expires);
    }
}

const struct host_index *grants_of(struct grants *grants, const char *operator_name, uint64_t now)
{
    if (grants->stale || now < grants->last_expiry ||
        (grants->next_expiry && now >= grants->next_expiry))
        rebuild_index(grants, now);
    return hashmap_get(&grants->by_operator, slice_of(operator_name));
}

void grants_release(struct grants *grants)
{
    hashmap_clear(&grants->by_operator, index_free);
    hashmap_clear(&grants->by_target, NULL);
    hashmap_clear(&grants->by_id, grant_free);
    *grants = (struct grants){0};
}
