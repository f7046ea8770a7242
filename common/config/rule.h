/* The rules of a profile. docs/policy.md says what they mean. */
#pragma once

#include "common/config/reader.h"
#include "common/net/host_pattern.h"

#define CONNECT_DEFAULT_PORT 443
#define SSH_PORT 22 /* A rule for it is of no use without `tls: false`. */
#define METHOD_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_"

enum environment_kind {
    ENVIRONMENT_PRODUCTION,
    ENVIRONMENT_SANDBOX,
    ENVIRONMENT_COUNT,
};

#define ALL_ENVIRONMENTS ((1U << ENVIRONMENT_COUNT) - 1)

const char *environment_name(enum environment_kind environment);
int read_environment(struct reader *reader, yaml_node_t *node,
                     void *target); /* enum environment_kind */

/* What all rules have. */
struct rule {
    bool deny, approve;
    unsigned environments; /* A bit for each. */
    unsigned line;
    const char *name; /* For the audit log: "line 12", or "grant ID". */
};

static inline bool rule_applies_in(const struct rule *rule, enum environment_kind environment)
{
    return rule->environments & (1U << environment);
}

struct provider_rule {
    struct rule rule;
    const struct provider *provider;
    struct string_list methods, paths; /* Empty: any. Methods are in upper case. */

    /* A git rule names repositories instead, as "owner/name". */
    bool git, fetch_any;
    struct string_list fetch, push;

    /* Patterns for what a request wants. Branches are full names: "refs/heads/main". */
    struct string_list models, server_tools, tools, mcp_methods, branches;
    bool deletes;
};

struct port_range {
    uint16_t first, last;
};

struct connect_rule {
    struct rule rule;
    enum pattern_kind kind;
    const char *host; /* As host_pattern_format() spells it. */
    struct in6_addr address;
    unsigned prefix;
    const struct port_range *ports;
    size_t port_count;
    bool may_be_private, tls;
};

/* No lookup comes before such a connection, so the kernel must know the rule to capture it. */
static inline bool connect_rule_is_dialled_by_address(const struct connect_rule *rule)
{
    return rule->kind == PATTERN_RANGE || strcmp(rule->host, "localhost") == 0;
}

int read_provider_rule(struct reader *reader, yaml_node_t *node, void *target);
int read_connect_rule(struct reader *reader, yaml_node_t *node, void *target);

int read_methods(struct reader *reader, yaml_node_t *node, void *target); /* struct string_list */
int read_paths(struct reader *reader, yaml_node_t *node, void *target);   /* Likewise. */

/* Whether it takes the body to tell if the rule applies. */
static inline bool rule_names_wants(const struct provider_rule *rule)
{
    return rule->models.count || rule->server_tools.count || rule->tools.count ||
           rule->mcp_methods.count || rule->branches.count || rule->deletes;
}

/* "refs/heads/main" for "main". A name that starts with "refs/" stays. Free it. */
char *ref_of_branch(const char *branch);

/* Why no request could match the pattern as its author meant, or NULL. */
const char *path_pattern_fault(const char *pattern);

/* For the readers of each kind of rule. */
struct rule rule_at(struct reader *reader, const yaml_node_t *node);
int read_rule_environments(struct reader *reader, yaml_node_t *node, void *target);
int rule_check(struct reader *reader, yaml_node_t *node, const struct rule *rule);
