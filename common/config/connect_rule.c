#include "common/config/rule.h"
#include "common/net/address_class.h"

static const struct port_range any_port = {1, UINT16_MAX};
static const struct port_range default_port = {CONNECT_DEFAULT_PORT, CONNECT_DEFAULT_PORT};

static int read_rule_host(struct reader *reader, yaml_node_t *node, void *target)
{
    struct connect_rule *rule = target;
    struct host_pattern pattern;
    struct port_range *range;
    struct error cause;
    const char *text;
    uint16_t port;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;
    if (host_pattern_parse(text, &pattern, &port, &cause) < 0)
        return reader_fail(reader, node, "%s", cause.message);

    rule->kind = pattern.kind;
    rule->host = reader_printf(reader, "%s", host_pattern_format(&pattern).text);
    rule->address = pattern.host.address;
    rule->prefix = pattern.prefix;
    if (port) {
        range = reader_alloc(reader, sizeof(*range));
        *range = (struct port_range){port, port};
        rule->ports = range;
        rule->port_count = 1;
    }
    return 0;
}

static int read_port_range(struct reader *reader, yaml_node_t *node, void *target)
{
    struct port_range *range = target;
    struct slice low, high;
    uint64_t first, last;
    const char *text;
    int r = read_string(reader, node, &text);

    if (r < 0)
        return r;
    if (strcmp(text, "any") == 0) {
        *range = any_port;
        return 0;
    }
    if (!slice_cut(slice_of(text), '-', &low, &high))
        high = low;
    if (text_parse_uint(low, UINT16_MAX, &first) < 0 ||
        text_parse_uint(high, UINT16_MAX, &last) < 0 || first == 0 || first > last)
        return reader_fail(reader, node,
                           "\"%s\" is not a port; write a number from 1 to 65535, a range such as "
                           "8000-8100, or any",
                           text);
    *range = (struct port_range){first, last};
    return 0;
}

static int read_rule_ports(struct reader *reader, yaml_node_t *node, void *target)
{
    struct connect_rule *rule = target;

    if (rule->ports)
        return reader_fail(reader, node, "the host already names port %u; keep one of the two",
                           rule->ports->first);
    return read_list(reader, node, read_port_range, sizeof(*rule->ports), &rule->ports,
                     &rule->port_count);
}

static const struct key connect_keys[] = {
    {.name = "host", .read = read_rule_host, .required = true},
    WHOLE_KEY("port", read_rule_ports),
    KEY("private", read_bool, struct connect_rule, may_be_private),
    KEY("tls", read_bool, struct connect_rule, tls),
    KEY("environments", read_rule_environments, struct connect_rule, rule.environments),
    KEY("deny", read_bool, struct connect_rule, rule.deny),
    KEY("approve", read_bool, struct connect_rule, rule.approve),
    {0},
};

static void warn_if_unreachable(struct reader *reader, yaml_node_t *node,
                                const struct connect_rule *rule)
{
    bool v4 = IN6_IS_ADDR_V4MAPPED(&rule->address), single = !strchr(rule->host, '/');
    enum address_class class = address_classify(&rule->address, v4 ? AF_INET : AF_INET6);

    if (class == ADDRESS_FORBIDDEN && single)
        reader_warn(reader, node, "%s is never dialled, whatever a rule says", rule->host);
    else if (class == ADDRESS_PRIVATE && !rule->may_be_private)
        reader_warn(reader, node,
                    "%s is private, so it is refused until the rule has private: true", rule->host);
}

static void warn_if_unusable(struct reader *reader, yaml_node_t *node,
                             const struct connect_rule *rule)
{
    if (strcmp(rule->host, "localhost") == 0 && !rule->may_be_private)
        reader_warn(reader, node, "localhost is refused until the rule has private: true");
    for (size_t i = 0; rule->tls && i < rule->port_count; i++)
        if (rule->ports[i].first == SSH_PORT && rule->ports[i].last == SSH_PORT)
            reader_warn(reader, node, "SSH to %s is refused until the rule has tls: false",
                        rule->host);
}

int read_connect_rule(struct reader *reader, yaml_node_t *node, void *target)
{
    struct connect_rule *rule = target;
    int r;

    *rule = (struct connect_rule){.rule = rule_at(reader, node), .tls = true};
    r = node->type == YAML_MAPPING_NODE ? read_mapping(reader, node, connect_keys, rule)
                                        : read_rule_host(reader, node, rule);
    if (r < 0)
        return r;
    if (rule->rule.deny && (rule->may_be_private || !rule->tls))
        return reader_fail(reader, node, "\"private\" and \"tls\" mean nothing on a deny rule");

    if (rule->kind == PATTERN_RANGE && !rule->rule.deny)
        warn_if_unreachable(reader, node, rule);
    if (!rule->rule.deny)
        warn_if_unusable(reader, node, rule);
    if (!rule->ports) {
        rule->ports = rule->rule.deny ? &any_port : &default_port;
        rule->port_count = 1;
    }
    return rule_check(reader, node, &rule->rule);
}
