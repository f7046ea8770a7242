/* A child that keeps what vaultd gives up at start (root's rights and the host's network) for one
 * job: fetching the root key from the TPM or the key file. The TPM library's unwiped copies of the
 * key end with it. */
#pragma once

#include <sys/types.h>

#include "common/keys/root.h"

struct unsealer {
    pid_t pid;
    int fd;
};

int unsealer_start(struct unsealer *unsealer, struct root_source instead, struct error *error);

/* Asks for the key that `record` names, and ends the child. Errors are root_unseal()'s, or
 * "not_enrolled" if `record` is NULL. */
int unsealer_finish(struct unsealer *unsealer, const json_t *record, struct secret **root,
                    struct error *error);
