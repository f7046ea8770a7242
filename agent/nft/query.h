/* Questions about one table. Those with a `digest` add to it what bears on a verdict, in the
 * kernel's own spelling. It may be NULL. All give -ENOENT for what is not there. */
#pragma once

#include "agent/nft/batch.h"

int query_table(const struct nft_table *table, uint64_t *digest);

/* The chain's hook, policy and rules. NULL: those of all chains. */
int query_chain(const struct nft_table *table, const char *chain, uint64_t *digest);

int query_element(const struct nft_table *table, const char *map, uint64_t key, uint64_t *digest);
int query_counter(const struct nft_table *table, const char *counter, uint64_t *packets);
