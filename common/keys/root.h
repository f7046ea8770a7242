/* The root record says how to get the root key back. It holds nothing secret:
 *
 *   {"version": 2, "id": HEX, "created": TIME, "seal": {...}, "recovery": {...}}
 *
 * Version 1 differs only in that its seal has no signer.
 * The seal is {"type": "tpm", ...} as tpm.h makes it, or {"type": "file", "path", "bridge"?}.
 * A bridge is the root key in an envelope under the file's older key. It exists only in the
 * middle of a rotation, because the file and the database cannot change in one step. */
#pragma once

#include "common/base/error.h"
#include "common/host/layout.h"
#include "common/keys/crypto.h"

#define ROOT_RECORD_VERSION 2

char *vault_database_path(const struct layout *layout);

/* A file that repeats the seal's type and its path or TCTI, for commands that cannot wait for
 * vaultd. Nothing is unsealed by it. */
char *vault_source_path(const struct layout *layout);

/* Names a root key, and tells nothing about it. */
struct digest_text root_id(const struct secret *root);

bool root_matches(const json_t *record, const struct secret *root);

/* NULL for a root key that is sealed in a TPM. */
const char *root_file_path(const json_t *record);
bool root_has_bridge(const json_t *record);

/* Where to look instead of the place that the seal names; each may be NULL. */
struct root_source {
    const char *tcti, *file;
};

/* Gives only a key that matches the record. The error's code names the cause: "root_file", or one
 * of tpm_unseal()'s. */
int root_unseal(const json_t *record, struct root_source instead, struct secret **root,
                struct error *error);
