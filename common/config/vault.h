/* The `vault` section, and how a provider's credential is injected. */
#pragma once

#include "common/config/reader.h"

#define SECRET_PLACEHOLDER "{secret}"

struct vault_config {
    uint64_t admin_uid;               /* An admin beside root; 0 for none. */
    struct string_list governor_keys; /* In hex: of governors on other hosts. */
};

int read_vault(struct reader *reader, yaml_node_t *node, void *target);

/* `inject`, as the JSON object that vaultd reads: {"type": "header", ...}. Target: json_t *. */
int read_inject(struct reader *reader, yaml_node_t *node, void *target);
