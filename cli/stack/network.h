/* The stack's three networks, and what may cross each. The compose files use the same plan. */
#pragma once

#include "common/config/stack.h"
#include "common/net/address.h"

enum network { FRONTNET, AGENTNET, DATANET, NETWORK_COUNT };

/* The first three numbers of its addresses: "10.247.1". */
struct address_text network_prefix(const struct stack_config *stack, enum network network);

/* "ADDR:PORT", as a runtime dials it. */
struct address_text network_gateway(const struct stack_config *stack);

/* The params of the agent's `pin.set` for that network's bridge. */
json_t *network_bridge_pin(const struct stack_config *stack, enum network network);

const char *network_bridge(enum network network);
