/* The nftables wall of a pin: a table of its own or, on a cgroup, a part of a shared one. */
#pragma once

#include "agent/nft/ruleset.h"

/* Swaps the rules of the table that was raised, which every packet sees as one step. With `anew`,
 * or where there is no such table, it replaces whatever has the name. */
int nft_wall_raise(struct pin *pin, bool anew, struct error *error);

/* Whether it differs from what was raised. If so, `change` says how. */
bool nft_wall_changed(struct pin *pin, struct error *change);

void nft_wall_lower(struct pin *pin);

/* COUNTER_DROPS or COUNTER_PROBES. */
int nft_wall_count(const struct pin *pin, const char *counter, uint64_t *packets);
