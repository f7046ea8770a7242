/* The pins on cgroups share a table, so that a packet costs the same however many there are. Each
 * has a part of it: three chains, two counters and an element in each map of the junction. */
#pragma once

#include "agent/nft/ruleset.h"

/* With `part` set to the pin. */
struct nft_table shared_table_of(const struct pin *pin);

/* Writes the junction and the pin's part, with `drops` in a counter that is new. In the same step
 * it deletes `replaced`, if that is not NULL. */
int shared_table_write(struct pin *pin, uint64_t drops, const struct nft_table *replaced);

void shared_table_leave(struct pin *pin);

/* Of the pin's part. -ESTALE if the junction is not as it was last written for this pin. */
int shared_table_digest(const struct pin *pin, uint64_t *digest);
