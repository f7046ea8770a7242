/* The first root key of an instance. */
#pragma once

#include "cli/command.h"

/* Makes the root key and prints its recovery key. With `dev_root_file` the key is that file's, made
 * if absent; otherwise it is sealed in the TPM at `tcti` against `pcrs`. Each may be NULL.
 * It never overwrites, and a failure leaves nothing behind. */
int vault_enrol(struct invocation *call, const char *tcti, const char *dev_root_file,
                const char *pcrs);

/* How the vault is enrolled, read from a file without vaultd. Each is to be freed, and is NULL for
 * a vault of the other kind. */
char *vault_dev_root_file(const struct layout *layout); /* Absolute. */
char *vault_tcti(const struct layout *layout);
