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
    bool is_run; /* In `tower run`. */
};

/* Adds the proxy settings, TOWER_GATEWAY, NAIVE_RUNTIME_TOKEN, and the variables of each provider
 * that the operator may call. Some of those use the name NAME.gateway, so a sandbox resolves it. */
void environment_add_access(struct environment *environment, const struct config *config,
                            const struct operator_config *who, const struct runtime_access *access);

/* Whether a run of that operator needs its UNIX socket for one of the provider's clients. */
bool provider_wants_socket(const struct provider *provider, const struct operator_config *who);

/* Fills in {base_url} and its like. Without a provider, the text may hold only {port} and {token}.
 */
char *access_expand(const struct runtime_access *access, const struct provider *provider,
                    const char *template);

/* What the provider sets a variable to, with placeholders. NULL if it does not set it. */
const char *provider_variable(const struct provider *provider, const char *name);

/* Leads git's shorthands for URLs, {"gh:": "git@github.com:"}, to the gateway as well, if what they
 * stand for goes there. After environment_add_access(). */
void environment_add_git_shorthands(struct environment *environment, json_t *shorthands);

/* `entry` is NAME=VALUE. One with no "=" is passed over. */
void environment_put(struct environment *environment, const char *entry);
void environment_add_all(struct environment *environment, const struct environment *added);
void environment_unset(struct environment *environment, const char *name);

/* Replaces an earlier value. */
void environment_set(struct environment *environment, const char *name, const char *value);
const char *environment_get(const struct environment *environment, const char *name);

/* Appends an `export` line for each variable. All of a value stands in single quotes. */
void environment_export(struct buffer *script, const struct environment *environment);
void shell_quote(struct buffer *script, struct slice text);

void environment_release(struct environment *environment);

static inline void auto_environment_release(struct environment *environment)
{
    environment_release(environment);
}
