/* The `providers` and `region_api` sections. */
#pragma once

#include "common/address.h"
#include "common/config/reader.h"

struct upstream {
    struct url url;      /* Its path has no trailing slash. */
    const char *spelled; /* The URL in canonical form. */
    struct slice ca_pem; /* Empty for the system's roots. */
    bool may_be_private;
};

struct provider {
    const char *name;
    struct upstream upstream;
    bool redact;
    json_t *inject; /* NULL for a provider that takes no credential. */

    /* What a stored key is bound to, for vaultd: {"url", "trust", "inject"}. */
    json_t *destination;
};

int read_provider(struct reader *reader, yaml_node_t *node, void *target);
int read_region_api(struct reader *reader, yaml_node_t *node, void *target); /* upstream * */
void provider_release(struct provider *provider);
