/* The `profiles` and `operators` sections. */
#pragma once

#include "common/config/rule.h"
#include "common/config/users.h"
#include "common/host/run_limits.h"

struct profile_limits {
    uint64_t requests_per_minute, tokens_per_day; /* For each operator. 0: no limit. */
    struct run_limits run;                        /* For each run. */
};

struct profile {
    const char *name;
    bool region_api;
    bool ask; /* A connection to an unlisted host waits for a person. */
    struct provider_rule *providers;
    size_t provider_count;
    struct connect_rule *connect;
    size_t connect_count;
    struct profile_limits limits;
};

struct operator_config {
    const char *name;
    const char *company, *tenant_user;
    const struct profile *profile;
    enum environment_kind environment_kind;
    const char *environment; /* Its name. */
    bool synthetic;          /* The environment is `sandbox`: provider calls never leave. */
    struct user_list users;
};

int read_profile(struct reader *reader, yaml_node_t *node, void *target);
int read_operator(struct reader *reader, yaml_node_t *node, void *target);

/* Whether some rule lets the operator call the provider. */
bool operator_has_provider(const struct operator_config *who, const struct provider *provider);
