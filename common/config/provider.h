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

/* Whether replies report LLM tokens. */
enum provider_usage {
    USAGE_AUTO,     /* They are counted where they appear. */
    USAGE_EXPECTED, /* Likewise, and a reply without them is charged by estimate. */
    USAGE_NONE,     /* Replies are not read for them. */
};

/* A variable for the runtime. Its value may hold {base_url}, {host_url}, {host}, {port}, {token}.
 */
struct provider_variable {
    const char *name, *value;
};

/* A canned reply for `sandbox` operators, and the requests that it fits. */
struct synthetic_reply {
    const char *method, *path_ends, *query; /* NULL: any. */
    bool stream;                            /* Only if the body says "stream": true. */
    const char *content_type;
    struct slice body;
};

struct provider {
    const char *name;
    struct upstream upstream;
    bool redact;
    bool git; /* It serves git over HTTP: a push needs its repository in the rule's `push`. */
    enum provider_usage usage;
    struct provider_variable *variables;
    size_t variable_count;
    struct synthetic_reply *synthetic;
    size_t synthetic_count;
    json_t *inject; /* NULL for a provider that takes no credential. */

    /* What a stored key is bound to, for vaultd: {"url", "trust", "inject"}. */
    json_t *destination;
};

int read_provider(struct reader *reader, yaml_node_t *node, void *target);
int read_region_api(struct reader *reader, yaml_node_t *node, void *target); /* upstream * */
void provider_release(struct provider *provider);
