/* Hosts that `tower allow` has opened to one operator. A grant is a connect rule that lives in the
 * store instead of the configuration. */
#pragma once

#include "governor/access/record.h"
#include "governor/policy/hosts.h"

#define GRANT_KIND "grant"

struct host_grant {
    struct connect_rule rule; /* First, so that a matched rule leads back here. Its line is 0. */
    struct port_range port;
    char *id, *name, *operator_name, *actor;
    struct address_text host;
    uint64_t created, expires; /* 0: until it is revoked. */
    bool barred;               /* Revoked here, whether or not the store knows yet. */
};

/* Zeroed, it is empty. */
struct grants {
    struct hashmap by_id, by_target;
    struct hashmap by_operator; /* Of struct host_index. Rebuilt when `stale`. */
    bool stale;
    uint64_t last_expiry, next_expiry; /* The index holds between these. 0: none. */
    uint64_t published_until;          /* See granted_addresses.h. */
};

struct grant_terms {
    const char *operator_name, *actor;
    const char *host; /* As host_pattern_format() spells it. */
    uint16_t port;
    bool may_be_private, tls;
    uint64_t created, expires;
};

/* The caller releases the value. */
struct record grant_to_record(const char *id, const struct grant_terms *terms);
json_t *grant_describe(const char *id, const struct grant_terms *terms);
struct grant_terms grant_terms_of(const struct host_grant *grant);

/* NULL if the rule is from the configuration. */
const struct host_grant *grant_of_rule(const struct connect_rule *rule);

/* True if a grant that was known has changed or gone. */
bool grants_apply(struct grants *grants, const struct record *record);

static inline bool grant_holds(const struct host_grant *grant, uint64_t now)
{
    return grant && !grant->barred && (!grant->expires || now < grant->expires);
}

/* Granting a host again changes that grant, rather than leaving two to revoke. */
struct record_id grants_id_for(const struct grants *grants, const struct grant_terms *terms);

/* For its rows. To be freed. */
char *grant_subject(const char *id, const struct grant_terms *terms);

void grants_bar(struct grants *grants, const char *id);

/* Forgets what has run out by a time that has surely come. */
void grants_prune(struct grants *grants, uint64_t now);

/* The operator's grants that hold now, or NULL. Valid until the next call on `grants`. */
const struct host_index *grants_of(struct grants *grants, const char *operator_name, uint64_t now);

void grants_release(struct grants *grants);
