/* Short-lived tokens from OAuth2 and GitHub App exchanges, shared by all threads.
 *
 * This is the one thing that the gateway keeps between requests. Each request still calls use(),
 * and a token counts only under the `cache_key` of that answer, which changes with the stored
 * secret. A `holder` names the tenant and the provider. */
#pragma once

#include "common/text.h"

enum token_state {
    TOKEN_READY,
    TOKEN_COMING,  /* Another request is fetching it. */
    TOKEN_CLAIMED, /* The caller is to fetch it, and then to settle the claim. */
};

/* The key of the holder's unexpired token, or NULL. */
json_t *token_cache_key(struct slice holder);

/* With TOKEN_READY, `directives` is what was stored. */
enum token_state token_cache_claim(struct slice holder, const char *key, json_t **directives);

/* `directives` is NULL if the exchange failed or was given up. */
void token_cache_settle(struct slice holder, const char *key, const json_t *directives,
                        uint64_t lifetime);

/* For a token that the provider no longer accepts. */
void token_cache_forget(struct slice holder);

void token_cache_clear(void);
