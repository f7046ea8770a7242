/* What vaultd gives up beyond the other services. Both need root's rights, where it has them. */
#pragma once

#include "common/error.h"

/* Moves to an empty network namespace, or makes sure that it was started in one. */
int confine_network(struct error *error);

/* Keeps heap and stack, which keys pass through, out of swap. */
void confine_memory(void);
