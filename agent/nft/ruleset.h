/* What the rules of each kind of pin say. docs/enforcement.md shows some as `nft` prints them. */
#pragma once

#include "agent/nft/batch.h"
#include "agent/pin/pin.h"

#define COUNTER_DROPS "drops"
#define COUNTER_PROBES "probes"
#define MAX_CGROUP_LEVEL 255 /* nftables takes no more. */

/* With the counters: all that stays when the allowed set changes. */
void ruleset_add_chains(struct nft_batch *batch, const struct pin *pin, uint64_t drops);
void ruleset_add_rules(struct nft_batch *batch, const struct pin *pin);

/* The two base chains that all the host's packets meet. They look up a packet's cgroup in a map,
 * and jump to the chains of its pin. */
struct junction {
    bool has_level[MAX_CGROUP_LEVEL + 1];
    struct tower_flow *gateways;
    size_t gateway_count;
};

/* Makes it, with its table, or replaces its rules. */
void ruleset_add_junction(struct nft_batch *batch, const struct junction *junction);
