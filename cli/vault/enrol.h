/* The first root key of an instance. */
#pragma once

#include "cli/command.h"

/* Makes the root key and prints its recovery key. With `dev_root_file` the key is that file's, made
 * if absent; otherwise it is sealed in the TPM at `tcti` against `pcrs`. Each may be NULL.
 * It never overwrites, and a failure leaves nothing behind. */
int vault_enrol(struct invocation *call, const char *tcti, const char *dev_root_file,
                const char *pcrs);
