#include "common/config/store.h"

void audit_config_defaults(struct audit_config *audit)
{
    audit->sync = AUDIT_SYNC_SECOND;
}

int read_store(struct reader *reader, yaml_node_t *node, void *target)
{
    return read_string(reader, node, &((struct store_config *)target)->url);
}

static int read_sync(struct reader *reader, yaml_node_t *node, void *target)
{
    static const char *const names[] = {"second", "always", NULL};
    int r = read_choice(reader, node, names);

    if (r >= 0)
        *(enum audit_sync *)target = r;
    return r;
}

int read_audit(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("sync", read_sync, struct audit_config, sync),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}
