/* Fetches a short-lived token, by the POST that vaultd describes. The endpoint gets the provider's
 * trust roots and address checks, and a connection of its own.
 *
 *   dial -> send the request -> read the head -> read the body */
#pragma once

#include "gateway/upstream/dial.h"
#include "gateway/upstream/token_reply.h"

struct token_exchange;

/* The arguments must outlast it. */
struct token_exchange *exchange_new(json_t *description, const struct snapshot *snapshot,
                                    const struct route *route, struct task *owner);

/* Gives 0 and the token, -EAGAIN, or another negative errno and the failure. */
int exchange_advance(struct token_exchange *exchange, struct fetched_token *token,
                     struct dial_failure *failure);

/* Takes NULL. */
void exchange_free(struct token_exchange *exchange);
