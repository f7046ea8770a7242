/* The variables that lead unmodified clients to the gateway. */
#pragma once

#include "common/config/config.h"

struct environment {
    char **entries; /* "NAME=VALUE", each name once; NULL-ended once any is set. */
    size_t count;
};

struct runtime_access {
    const char *gateway; /* "HOST:PORT", as the runtime dials it. */
    const char *token;
};

/* Adds the proxy settings, TOWER_GATEWAY, NAIVE_RUNTIME_TOKEN, and the variables of each provider
 * that the operator may call. Some of those use the name NAME.gateway, so a sandbox resolves it. */
void environment_add_access(struct environment *environment, const struct config *config,
                            const struct operator_config *who, const struct runtime_access *access);

/* Replaces an earlier value. */
void environment_set(struct environment *environment, const char *name, const char *value);
const char *environment_get(const struct environment *environment, const char *name);

void environment_release(struct environment *environment);

static inline void auto_environment_release(struct environment *environment)
{
    environment_release(environment);
}
