#include "common/config/rule.h"

static const char *const environment_names[ENVIRONMENT_COUNT + 1] = {
    [ENVIRONMENT_PRODUCTION] = "production",
    [ENVIRONMENT_SANDBOX] = "sandbox",
};

const char *environment_name(enum environment_kind environment)
{
    return environment_names[environment];
}

int read_environment(struct reader *reader, yaml_node_t *node, void *target)
{
    int choice = read_choice(reader, node, environment_names);

    if (choice < 0)
        return choice;
    *(enum environment_kind *)target = choice;
    return 0;
}

int read_rule_environments(struct reader *reader, yaml_node_t *node, void *target)
{
    enum environment_kind *listed = NULL;
    unsigned *environments = target;
    size_t count = 0;
    int r = read_list(reader, node, read_environment, sizeof(*listed), &listed, &count);

    if (r < 0)
        return r;
    *environments = 0;
    for (size_t i = 0; i < count; i++)
        *environments |= 1U << listed[i];
    return 0;
}

struct rule rule_at(struct reader *reader, const yaml_node_t *node)
{
    unsigned line = node->start_mark.line + 1;

    return (struct rule){
        .environments = ALL_ENVIRONMENTS,
        .line = line,
        .name = reader_printf(reader, "line %u", line),
    };
}

static bool is_empty(const yaml_node_t *node)
{
    return node_is_null(node) || (node->type == YAML_SEQUENCE_NODE &&
                                  node->data.sequence.items.start == node->data.sequence.items.top);
}

/* An absent key widens a rule, so one that was left empty must not pass for absent. */
static int refuse_empty_keys(struct reader *reader, yaml_node_t *node)
{
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        yaml_node_t *key = yaml_document_get_node(reader->document, pair->key);
        yaml_node_t *value = yaml_document_get_node(reader->document, pair->value);
        const char *name = (const char *)key->data.scalar.value;
        bool may_be_none = value->type == YAML_SEQUENCE_NODE &&
                           (strcmp(name, "push") == 0 || strcmp(name, "fetch") == 0);

        if (is_empty(value) && !may_be_none)
            return reader_fail(reader, key, "\"%s\" is empty; give it a value, or remove the key",
                               name);
    }
    return 0;
}

int rule_check(struct reader *reader, yaml_node_t *node, const struct rule *rule)
{
    if (rule->deny && rule->approve)
        return reader_fail(reader, node, "a rule cannot have both \"deny\" and \"approve\"");
    return node->type == YAML_MAPPING_NODE ? refuse_empty_keys(reader, node) : 0;
}
