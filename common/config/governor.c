#include "common/config/governor.h"

#include "common/base/clock.h"

void governor_config_defaults(struct governor_config *governor)
{
    /* Half of the ten minutes after which the LLM SDKs give up. */
    *governor = (struct governor_config){.approval_timeout = 5 * MINUTE};
}

static int read_key_files(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("gateway", read_path, struct role_key_files, gateway),
        KEY("agent", read_path, struct role_key_files, agent),
        KEY("panel", read_path, struct role_key_files, panel),
        KEY("admin", read_path, struct role_key_files, admin),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}

int read_governor(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("approval_timeout", read_duration, struct governor_config, approval_timeout),
        KEY("listen", read_address, struct governor_config, listen),
        KEY("key_files", read_key_files, struct governor_config, key_files),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}
