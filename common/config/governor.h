/* The `governor` section. */
#pragma once

#include "common/address.h"
#include "common/config/reader.h"

struct governor_config {
    uint64_t approval_timeout;
};

void governor_config_defaults(struct governor_config *governor);
int read_governor(struct reader *reader, yaml_node_t *node, void *target);
