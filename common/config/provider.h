/* The `providers` and `region_api` sections. */
#pragma once

#include "common/config/api.h"
#include "common/config/canned.h"
#include "common/config/reader.h"
#include "common/config/variables.h"
#include "common/net/address.h"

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

struct provider {
    const char *name;
    struct upstream upstream;
    bool redact;
    bool git; /* It serves git over HTTP: a push needs its repository in the rule's `push`. */
    bool mcp;
    enum provider_usage usage;
    struct api_list apis;        /* Never empty. */
    unsigned cache_read_percent; /* What a token from the cache weighs in a budget. */
    struct variable_list variables;
    struct socket_settings socket;
    struct synthetic_list synthetic;
    json_t *inject; /* NULL for a provider that takes no credential. */
    bool key_is_optional;

    /* Calls that the provider serves at another host, as long as it has its preset's URL. */
    const char *preset_url;
    struct upstream uploads;
    struct api_calls upload_calls;

    /* What a stored key is bound to, for vaultd: {"url", "trust", "inject"}. */
    json_t *destination;
};

int read_provider(struct reader *reader, yaml_node_t *node, void *target);
int read_region_api(struct reader *reader, yaml_node_t *node, void *target); /* upstream * */
void provider_release(struct provider *provider);
