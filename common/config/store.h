/* The `store` and `audit` sections. */
#pragma once

#include "common/config/reader.h"

struct store_config {
    const char *url; /* NULL for SQLite in the state folder. */
};

enum audit_sync { AUDIT_SYNC_SECOND, AUDIT_SYNC_ALWAYS };

struct audit_config {
    enum audit_sync sync;
};

void audit_config_defaults(struct audit_config *audit);
int read_store(struct reader *reader, yaml_node_t *node, void *target);
int read_audit(struct reader *reader, yaml_node_t *node, void *target);
