/* The `store` and `audit` sections. docs/audit.md is the reference. */
#pragma once

#include "common/config/reader.h"

struct store_config {
    const char *url; /* NULL for SQLite in the state folder. */
    const char *password_file;
    const char *node; /* This host's name in the fleet; NULL for the machine's own. */
};

enum audit_sync { AUDIT_SYNC_SECOND, AUDIT_SYNC_ALWAYS };

struct audit_config {
    enum audit_sync sync;
    uint64_t max_age, max_size;
    uint64_t row_quota;   /* 0: the default, which follows from `max_size`. */
    const char *key_file; /* NULL for one that the governor makes in its state folder. */
};

/* Refuses what is not a PostgreSQL URL, or holds a password. The error never repeats the URL. */
int store_check_url(const char *url, struct error *error);

void audit_config_defaults(struct audit_config *audit);
int read_store(struct reader *reader, yaml_node_t *node, void *target);
int read_audit(struct reader *reader, yaml_node_t *node, void *target);
