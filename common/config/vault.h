/* The `vault` section, and how a provider's credential is injected. */
#pragma once

#include "common/config/reader.h"

struct vault_config {
    uint64_t admin_uid; /* 0: root. */
};

int read_vault(struct reader *reader, yaml_node_t *node, void *target);

/* `inject`, as the JSON object that vaultd reads: {"type": "header", ...}. Target: json_t *. */
int read_inject(struct reader *reader, yaml_node_t *node, void *target);
