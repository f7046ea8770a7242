#include "common/config/profile.h"

#include "common/config/config.h"

static int read_reference(struct reader *reader, yaml_node_t *node, const struct hashmap *known,
                          const char *kind, void *target)
{
    const char *name;
    int r = read_string(reader, node, &name);

    if (r < 0)
        return r;

    const void *found = hashmap_get(known, slice_of(name));
    if (!found) {
        config_unknown_name(known, kind, name, reader->error);
        return reader_fail(reader, node, "%s", reader->error->message);
    }
    memcpy(target, &found, sizeof(found));
    return 0;
}

static int read_provider_name(struct reader *reader, yaml_node_t *node, void *target)
{
    return read_reference(reader, node, &reader->config->providers_by_name, "provider", target);
}

static int read_profile_name(struct reader *reader, yaml_node_t *node, void *target)
{
    return read_reference(reader, node, &reader->config->profiles_by_name, "profile", target);
}

static int read_provider_rule(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("name", read_provider_name, struct provider_rule, provider),
        KEY("methods", read_strings, struct provider_rule, methods),
        KEY("paths", read_strings, struct provider_rule, paths),
        KEY("environments", read_strings, struct provider_rule, environments),
        KEY("approve", read_bool, struct provider_rule, approve),
        {0},
    };
    struct provider_rule *rule = target;

    rule->line = node->start_mark.line + 1;
    if (node->type == YAML_SCALAR_NODE)
        return read_provider_name(reader, node, &rule->provider);
    return read_mapping(reader, node, keys, rule);
}

static int read_connect_host(struct reader *reader, yaml_node_t *node, void *target)
{
    struct connect_rule *rule = target;
    struct host host;
    const char *text;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;
    rule->wildcard = slice_starts_with(slice_of(text), SLICE("*."));
    if (host_port_parse(slice_skip(slice_of(text), rule->wildcard ? 2 : 0), 443, &host,
                        &rule->port) < 0)
        return reader_fail(reader, node, "\"%.80s\" is not HOST, HOST:PORT or \"*.DOMAIN\".", text);
    rule->host = reader_printf(reader, "%s", host.name);
    return 0;
}

static int read_connect_rule(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        {"host", read_connect_host, .required = true},
        KEY("port", read_port, struct connect_rule, port),
        KEY("private", read_bool, struct connect_rule, may_be_private),
        KEY("environments", read_strings, struct connect_rule, environments),
        {0},
    };
    struct connect_rule *rule = target;

    rule->line = node->start_mark.line + 1;
    if (node->type == YAML_SCALAR_NODE)
        return read_connect_host(reader, node, rule);
    return read_mapping(reader, node, keys, rule);
}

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

static int read_limits(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("requests_per_minute", read_count, struct profile_limits, requests_per_minute),
        KEY("tokens_per_day", read_count, struct profile_limits, tokens_per_day),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

int read_profile(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("region_api", read_bool, struct profile, region_api),
        WHOLE_KEY("providers", read_provider_rules),
        WHOLE_KEY("connect", read_connect_rules),
        KEY("limits", read_limits, struct profile, limits),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

static int read_tenant_id(struct reader *reader, yaml_node_t *node, void *target)
{
    int r = read_string(reader, node, target);

    if (r == 0 && strchr(*(const char **)target, '|'))
        return reader_fail(reader, node,
                           "%s holds \"|\", with which two tenants could share a key. Remove it.",
                           reader->key);
    return r;
}

int read_operator(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        REQUIRED_KEY("company", read_tenant_id, struct operator_config, company),
        REQUIRED_KEY("tenant_user", read_tenant_id, struct operator_config, tenant_user),
        REQUIRED_KEY("agent_profile", read_profile_name, struct operator_config, profile),
        REQUIRED_KEY("environment", read_string, struct operator_config, environment),
        {0},
    };
    struct operator_config *who = target;
    int r = read_mapping(reader, node, keys, who);

    if (r == 0)
        who->synthetic = strcmp(who->environment, "sandbox") == 0;
    return r;
}

bool operator_has_provider(const struct operator_config *who, const struct provider *provider)
{
    for (size_t i = 0; i < who->profile->provider_count; i++) {
        const struct provider_rule *rule = &who->profile->providers[i];
        bool applies = rule->environments.count == 0;

        for (size_t j = 0; j < rule->environments.count; j++)
            applies |= strcmp(rule->environments.items[j], who->environment) == 0;
        if (applies && rule->provider == provider)
            return true;
    }
    return false;
}
