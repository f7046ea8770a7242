#include "common/config/profile.h"

#include "common/config/config.h"

#define MIN_MEMORY (UINT64_C(16) << 20)
#define MAX_MEMORY (UINT64_C(1) << 50)

/* The bounds of pids.max, and of a quota in cpu.max. */
#define MAX_PROCESSES 4194304
#define MIN_CPUS 0.01
#define MAX_CPUS 100000

static int read_provider_rules(struct reader *reader, yaml_node_t *node, void *target)
{
    struct profile *profile = target;

    return read_list(reader, node, read_provider_rule, sizeof(*profile->providers),
                     &profile->providers, &profile->provider_count);
}

static int read_connect_rules(struct reader *reader, yaml_node_t *node, void *target)
{
    struct profile *profile = target;

    return read_list(reader, node, read_connect_rule, sizeof(*profile->connect), &profile->connect,
                     &profile->connect_count);
}

static int read_memory(struct reader *reader, yaml_node_t *node, void *target)
{
    const uint64_t *bytes = target;
    int r = read_size(reader, node, target);

    if (r == 0 && (*bytes < MIN_MEMORY || *bytes > MAX_MEMORY))
        return reader_fail(reader, node,
                           "memory must be from 16MiB to 1024TiB. Give it with its unit, such as "
                           "8GiB.");
    return r;
}

static int read_processes(struct reader *reader, yaml_node_t *node, void *target)
{
    const uint64_t *count = target;
    int r = read_count(reader, node, target);

    if (r == 0 && (*count < 2 || *count > MAX_PROCESSES))
        return reader_fail(reader, node,
                           "processes must be from 2 to %d. Threads count, and so does the run's "
                           "process 1.",
                           MAX_PROCESSES);
    return r;
}

static int read_cpus(struct reader *reader, yaml_node_t *node, void *target)
{
    const char *text;
    char *end;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;

    double cpus = strtod(text, &end);
    if (*end || text[strspn(text, "0123456789.")] || cpus < MIN_CPUS || cpus > MAX_CPUS)
        return reader_fail(reader, node,
                           "cpus cannot be \"%.80s\". Give a number of processors from %g to %d, "
                           "such as 2 or 0.5.",
                           text, MIN_CPUS, MAX_CPUS);
    *(uint64_t *)target = (uint64_t)(cpus * 2 * CPU_PERIOD + 1) / 2; /* Rounded. */
    return 0;
}

static int read_limits(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("requests_per_minute", read_count, struct profile_limits, requests_per_minute),
        KEY("tokens_per_day", read_count, struct profile_limits, tokens_per_day),
        KEY("memory", read_memory, struct profile_limits, run.of[LIMIT_MEMORY]),
        KEY("processes", read_processes, struct profile_limits, run.of[LIMIT_PROCESSES]),
        KEY("cpus", read_cpus, struct profile_limits, run.of[LIMIT_CPUS]),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

int read_profile(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("region_api", read_bool, struct profile, region_api),
        KEY("ask", read_bool, struct profile, ask),
        WHOLE_KEY("providers", read_provider_rules),
        WHOLE_KEY("connect", read_connect_rules),
        KEY("limits", read_limits, struct profile, limits),
        {0},
    };
    struct profile *profile = target;
    int r = read_mapping(reader, node, keys, profile);

    if (r == 0 && profile->region_api && !reader->config->region_api)
        reader_warn(reader, node,
                    "profile \"%s\" allows the region API, but there is no region_api section",
                    profile->name);
    return r;
}

/* The vault derives a tenant's key from "COMPANY|TENANT_USER". */
static int read_tenant_id(struct reader *reader, yaml_node_t *node, void *target)
{
    const char **id = target;
    int r = read_string(reader, node, id);

    if (r == 0 && (!**id || strchr(*id, '|')))
        return reader_fail(reader, node,
                           "\"%s\" must not be empty or contain |, since two tenants could then "
                           "share a key",
                           reader->key);
    return r;
}

static int read_profile_name(struct reader *reader, yaml_node_t *node, void *target)
{
    const struct hashmap *profiles = &reader->config->profiles_by_name;
    const struct profile **profile = target;
    struct error cause;
    const char *name;
    int r = read_string(reader, node, &name);

    if (r < 0)
        return r;
    *profile = hashmap_get(profiles, slice_of(name));
    if (!*profile && config_unknown_name(profiles, "profile", name, &cause) < 0)
        return reader_fail(reader, node, "%s", cause.message);
    return 0;
}

int read_operator(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("company", read_tenant_id, struct operator_config, company),
        REQUIRED_KEY("tenant_user", read_tenant_id, struct operator_config, tenant_user),
        REQUIRED_KEY("agent_profile", read_profile_name, struct operator_config, profile),
        REQUIRED_KEY("environment", read_environment, struct operator_config, environment_kind),
        KEY("users", read_users, struct operator_config, users),
        {0},
    };
    struct operator_config *who = target;
    int r = read_mapping(reader, node, keys, who);

    who->environment = environment_name(who->environment_kind);
    who->synthetic = who->environment_kind == ENVIRONMENT_SANDBOX;
    return r;
}

bool operator_has_provider(const struct operator_config *who, const struct provider *provider)
{
    for (size_t i = 0; i < who->profile->provider_count; i++) {
        const struct provider_rule *each = &who->profile->providers[i];

        if (each->provider == provider && !each->rule.deny &&
            rule_applies_in(&each->rule, who->environment_kind))
            return true;
    }
    return false;
}
