/* tower.yaml, parsed and checked. It never changes once loaded. docs/configuration.md is the
 * reference. */
#pragma once

#include "common/base/hashmap.h"
#include "common/config/gateway.h"
#include "common/config/governor.h"
#include "common/config/profile.h"
#include "common/config/provider.h"
#include "common/config/stack.h"
#include "common/config/store.h"
#include "common/config/vault.h"
#include "common/host/layout.h"

struct config {
    struct gateway_config gateway;
    struct governor_config governor;
    struct store_config store;
    struct audit_config audit;
    struct vault_config vault;
    struct stack_config stack;
    union socket_address metrics_listen; /* AF_UNSPEC if not set. */
    struct upstream *region_api;         /* NULL if not set. */

    struct user_list admins;

    /* In the file's order. */
    struct provider *providers;
    size_t provider_count;
    struct profile *profiles;
    size_t profile_count;
    struct operator_config *operators;
    size_t operator_count;

    const char **warnings; /* Valid, but worth a word from `tower check`. */
    size_t warning_count;

    struct hashmap providers_by_name, profiles_by_name, operators_by_name, apis_by_name;
    struct hashmap trust_by_pem; /* By where the PEM text lies. */
    char *path;
    struct hashmap files; /* Path to struct slice, for all that were read: see config_stage(). */
    struct arena *arena;
};

/* An error starts with "FILE:LINE:COLUMN: ". */
int config_load(const char *path, struct config **config, struct error *error);

/* The same from text, for a file that need not exist. Relative paths start at `path`'s folder. */
int config_parse(const char *path, struct slice text, struct config **config, struct error *error);

/* Writes a copy of the configuration, and of each file that it names, which a rename to
 * `layout->applied` puts in force. A service that restarts then agrees with the others, whatever
 * has happened to tower.yaml meanwhile. The caller frees `staged`. */
int config_stage(const struct config *config, const struct layout *layout, char **staged,
                 struct error *error);
int config_load_packed(const char *path, struct config **config, struct error *error);

/* The configuration in force, or tower.yaml where none was applied. */
int config_load_applied(const struct layout *layout, struct config **config, struct error *error);

/* Adds to `files`. */
struct slice *config_keep_file(struct config *config, const char *path, struct slice text);

/* Fills a configuration that so far holds only `path`, and perhaps `files`. */
int config_read(struct config *config, bool replay, struct error *error);

void config_free(struct config *config);
DEFINE_AUTO(struct config *, config_free)

const struct provider *config_provider(const struct config *config, struct slice name);
const struct operator_config *config_operator(const struct config *config, struct slice name);

/* For names that a person typed: the error gives the nearest that exists. */
int config_unknown_name(const struct hashmap *known, const char *kind, const char *name,
                        struct error *error);
int config_require_provider(const struct config *config, const char *name,
                            const struct provider **provider, struct error *error);
int config_require_operator(const struct config *config, const char *name,
                            const struct operator_config **found, struct error *error);
