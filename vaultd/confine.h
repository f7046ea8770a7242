/* What vaultd does, beyond the other services, while it still has root's rights. */
#pragma once

#include "common/base/error.h"
#include "common/host/layout.h"

/* Moves to an empty network namespace, or makes sure that it was started in one. */
int confine_network(struct error *error);

/* Keeps heap and stack, which keys pass through, out of swap. */
void confine_memory(void);

/* A backup that root has copied into place is root's, and would be closed to vaultd's user. */
void adopt_restored_database(const struct layout *layout);
