#include "governor/policy/hosts.h"

#include "common/base/memory.h"

/* Rules for one port are filed under it, and those for a range under this. */
#define SEVERAL_PORTS 0

/* For lookups, a rule that allows a name is also filed once under this. */
#define EVERY_RULE (UINT16_MAX + 1)

struct chain {
    struct chain *next;
    const struct connect_rule *rule;
    struct port_range ports;
};

struct chain_key {
    uint32_t port;
    uint8_t kind, prefix;
    char subject[HOST_MAX];
};

static struct slice key_fill(struct chain_key *key, enum pattern_kind kind, unsigned prefix,
                             struct slice subject)
{
    key->kind = kind;
    key->prefix = prefix;
    memcpy(key->subject, subject.ptr, subject.len);
    return (struct slice){(const char *)key, offsetof(struct chain_key, subject) + subject.len};
}

static struct slice address_bytes(const struct in6_addr *address)
{
    return (struct slice){(const char *)address, sizeof(*address)};
}

/* Keeps the lengths in falling order, so that the narrowest range is found first. */
static void note_prefix(struct host_index *index, bool v4, uint8_t prefix)
{
    size_t at = index->prefix_count[v4];

    if (at && memchr(index->prefixes[v4], prefix, at))
        return;
    (void)ARRAY_PUSH(index->prefixes[v4], index->prefix_count[v4]);
    for (; at > 0 && index->prefixes[v4][at - 1] < prefix; at--)
        index->prefixes[v4][at] = index->prefixes[v4][at - 1];
    index->prefixes[v4][at] = prefix;
}

void host_index_add(struct host_index *index, const struct connect_rule *rule)
{
    struct slice subject = slice_of(rule->host), spelled;
    struct chain_key key;

    if (rule->kind == PATTERN_BELOW)
        subject = slice_skip(subject, strlen("*."));
    if (rule->kind == PATTERN_RANGE) {
        subject = address_bytes(&rule->address);
        note_prefix(index, IN6_IS_ADDR_V4MAPPED(&rule->address), rule->prefix);
    }
    spelled = key_fill(&key, rule->kind, rule->prefix, subject);

    if (rule->kind != PATTERN_RANGE && !rule->rule.deny) {
        struct chain *link = NEW(struct chain);

        link->rule = rule;
        key.port = EVERY_RULE;
        link->next = hashmap_put(&index->chains, spelled, link);
    }
    for (size_t i = 0; i < rule->port_count; i++) {
        struct chain *link = NEW(struct chain);

        link->rule = rule;
        link->ports = rule->ports[i];
        key.port = link->ports.first == link->ports.last ? link->ports.first : SEVERAL_PORTS;
        link->next = hashmap_put(&index->chains, spelled, link);
    }
}

static void chain_free(void *first)
{
    for (struct chain *link = first, *next; link; link = next) {
        next = link->next;
        free(link);
    }
}

void host_index_release(struct host_index *index)
{
    hashmap_clear(&index->chains, chain_free);
    free(index->prefixes[0]);
    free(index->prefixes[1]);
    *index = (struct host_index){0};
}

static void match_add(struct host_match *match, const struct connect_rule *rule)
{
    if (rule->rule.deny) {
        match->deny = match->deny ?: rule;
        return;
    }
    match->allow = match->allow ?: rule;
    if (rule->rule.approve)
        match->approve = match->approve ?: rule;
    match->may_be_private |= rule->may_be_private;
    match->any_protocol |= !rule->tls;
}

static void probe(const struct host_index *index, enum pattern_kind kind, unsigned prefix,
                  struct slice subject, struct host_query query, struct host_match *match)
{
    const uint16_t filed_under[] = {query.port, SEVERAL_PORTS};
    struct chain_key key;
    struct slice spelled = key_fill(&key, kind, prefix, subject);

    for (size_t i = 0; i < ARRAY_LEN(filed_under); i++) {
        key.port = filed_under[i];
        for (struct chain *link = hashmap_get(&index->chains, spelled); link; link = link->next)
            if (query.port >= link->ports.first && query.port <= link->ports.last &&
                rule_applies_in(&link->rule->rule, query.environment))
                match_add(match, link->rule);
    }
}

void host_index_match_name(const struct host_index *index, struct slice name,
                           struct host_query query, struct host_match *match)
{
    struct slice label;

    if (name.len == 0 || name.len > HOST_MAX)
        return;
    probe(index, PATTERN_NAME, 0, name, query, match);
    while (slice_cut(name, '.', &label, &name))
        probe(index, PATTERN_BELOW, 0, name, query, match);
}

bool host_index_leaves_open(const struct host_index *index, struct slice name,
                            enum environment_kind environment, struct port_range ports)
{
    for (unsigned port = ports.first; port <= ports.last; port++) {
        struct host_match match = {0};

        host_index_match_name(index, name, (struct host_query){environment, port}, &match);
        if (!match.deny)
            return true;
        for (size_t i = 0; i < match.deny->port_count; i++)
            if (port >= match.deny->ports[i].first && port < match.deny->ports[i].last)
                port = match.deny->ports[i].last;
    }
    return false;
}

bool host_index_could_allow(const struct host_index *index, const struct host_index *denying,
                            struct slice name, enum environment_kind environment)
{
    struct chain_key key = {.port = EVERY_RULE};
    enum pattern_kind kind = PATTERN_NAME;
    struct slice subject = slice_head(name, HOST_MAX), label;

    do {
        for (const struct chain *link =
                 hashmap_get(&index->chains, key_fill(&key, kind, 0, subject));
             link; link = link->next)
            for (size_t i = 0; i < link->rule->port_count; i++)
                if (rule_applies_in(&link->rule->rule, environment) &&
                    host_index_leaves_open(denying, name, environment, link->rule->ports[i]))
                    return true;
        kind = PATTERN_BELOW;
    } while (slice_cut(subject, '.', &label, &subject));
    return false;
}

void host_index_match_address(const struct host_index *index, const struct in6_addr *address,
                              struct host_query query, struct host_match *match)
{
    bool v4 = IN6_IS_ADDR_V4MAPPED(address);

    for (size_t i = 0; i < index->prefix_count[v4]; i++) {
        unsigned prefix = index->prefixes[v4][i];
        struct in6_addr first = address_mask(*address, prefix);

        probe(index, PATTERN_RANGE, prefix, address_bytes(&first), query, match);
    }
}
