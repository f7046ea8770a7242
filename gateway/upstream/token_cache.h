/* Short-lived tokens from OAuth2 and GitHub App exchanges, shared by all threads.
 *
 * This is the one thing that the gateway keeps between requests. Each request still calls use(),
 * and a token counts only under the `cache_key` of that answer, which changes with the stored
 * secret. A `holder` names the tenant and the provider. */
#pragma once

#include "common/base/text.h"
#include "gateway/upstream/dial.h"

enum token_state {
    TOKEN_READY,
    TOKEN_COMING,  /* Another request is fetching it. */
    TOKEN_FAILED,  /* That fetch failed. Were each waiter to try in turn, timeouts would add up. */
    TOKEN_CLAIMED, /* The caller is to fetch it, and then to store it or give up. */
};

/* The key of the holder's unexpired token, or NULL. */
json_t *token_cache_key(struct slice holder);

/* `since` is when the caller began to wait, on the monotonic clock. TOKEN_READY sets `directives`,
 * and TOKEN_FAILED sets `failure`. */
enum token_state token_cache_claim(struct slice holder, const char *key, uint64_t since,
                                   json_t **directives, struct dial_failure *failure);

void token_cache_store(struct slice holder, const char *key, const json_t *directives,
                       uint64_t lifetime);

/* With no `failure`, a request that waits takes the claim over. */
void token_cache_give_up(struct slice holder, const struct dial_failure *failure);

/* For a token that the provider no longer accepts. */
void token_cache_forget(struct slice holder);

void token_cache_clear(void);
