/* The `governor` section. */
#pragma once

#include "common/config/reader.h"
#include "common/net/address.h"

/* The file of each role's key; NULL keeps the role off the TCP listener. */
struct role_key_files {
    const char *gateway, *agent, *panel, *admin;
};

struct governor_config {
    uint64_t approval_timeout;
    union socket_address listen; /* AF_UNSPEC if not set. */
    struct role_key_files key_files;
};

void governor_config_defaults(struct governor_config *governor);
int read_governor(struct reader *reader, yaml_node_t *node, void *target);
