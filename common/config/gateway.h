/* The `gateway` section. */
#pragma once

#include "common/address.h"
#include "common/config/reader.h"

struct gateway_config {
    union socket_address listen;
    uint64_t governor_timeout;
};

void gateway_config_defaults(struct gateway_config *gateway);
int read_gateway(struct reader *reader, yaml_node_t *node, void *target);
