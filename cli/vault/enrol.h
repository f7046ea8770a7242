/* The first root key of an instance. */
#pragma once

#include "cli/base/command.h"
#include "cli/vault/key_place.h"

/* Makes the root key and prints its recovery key. A key file that is already there gives the key.
 * It never overwrites, and a failure leaves nothing behind. */
int vault_enrol(struct invocation *call, struct key_flags flags);

/* How the vault is enrolled, read from a file without vaultd. Each is to be freed, and is NULL for
 * a vault of the other kind. */
char *vault_dev_root_file(const struct layout *layout); /* Absolute. */
char *vault_tcti(const struct layout *layout);
