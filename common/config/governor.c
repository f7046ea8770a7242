#include "common/config/governor.h"

#include "common/clock.h"

void governor_config_defaults(struct governor_config *governor)
{
    governor->approval_timeout = 5 * MINUTE;
}

int read_governor(struct reader *reader, yaml_node_t *node, void *target)
{
    static const struct key keys[] = {
        KEY("approval_timeout", read_duration, struct governor_config, approval_timeout),
        {0},
    };

    return read_mapping(reader, node, keys, target);
}
