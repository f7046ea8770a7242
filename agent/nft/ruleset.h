/* What the table of each kind of pin says. docs/enforcement.md shows one as `nft` prints it. */
#pragma once

#include "agent/nft/batch.h"
#include "agent/pin.h"

#define COUNTER_DROPS "drops"
#define COUNTER_PROBES "probes"

/* The table, its counters and its chains: all that stays when the allowed set changes. */
void ruleset_add_frame(struct batch *batch, const struct pin *pin);
void ruleset_add_rules(struct batch *batch, const struct pin *pin, uint16_t log_group);
