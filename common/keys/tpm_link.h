/* A conversation with a TPM: the connection, the storage key, an encrypted session, and retries. */
#pragma once

#include <tss2/tss2_esys.h>

#include "common/base/error.h"
#include "common/keys/crypto.h"

#define NO_SESSIONS ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE

struct tpm {
    const char *tcti;
    const char *pinned; /* The storage key that the TPM must have, or NULL. */
    struct error *error;

    /* Set by tpm_run(). It flushes the handles after each attempt. */
    ESYS_CONTEXT *esys;
    ESYS_TR storage_key, session, object;
    struct digest_text storage_key_id;
    bool storage_key_persists;
    TSS2_RC failure; /* The last one, without its layer and its handle or session number. */
};

/* Connects and calls `attempt` with the storage key loaded, again if the TPM asks for that. */
int tpm_run(struct tpm *tpm, int (*attempt)(struct tpm *tpm, void *job), void *job);

/* Turns a response code into 0, or an error about `doing`. */
int tpm_check(struct tpm *tpm, TSS2_RC rc, const char *doing);

/* Starts `tpm->session`, salted to the storage key. `encryption` is TPMA_SESSION_DECRYPT to hide a
 * command's first parameter from the bus, or TPMA_SESSION_ENCRYPT to hide a response's. */
int tpm_start_session(struct tpm *tpm, TPM2_SE type, TPMA_SESSION encryption);
