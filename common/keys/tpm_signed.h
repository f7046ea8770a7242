/* A signed policy (TPM2_PolicyAuthorize): the seal names a public key, and opens for any value of
 * PCR 11 that this key has signed. systemd-stub measures a unified kernel image into that PCR, and
 * the image carries the signatures, as systemd-measure(1) writes them. */
#pragma once

#include "common/keys/tpm_link.h"

#define TPM_SIGNED_PCR 11
#define TPM_SIGNATURES "/run/systemd/tpm2-pcr-signature.json"

/* RSA-2048 with the exponent 65537, which is all that every TPM can check. */
struct tpm_signer {
    uint8_t modulus[256];
};

/* From a public key in PEM. */
int tpm_signer_read(const char *path, struct tpm_signer *signer, struct error *error);

/* False if the seal names none. */
bool tpm_signer_of_seal(const json_t *seal, struct tpm_signer *signer);

/* What a session's digest is after tpm_authorize(). */
struct digest tpm_signer_policy(const struct tpm_signer *signer);

/* Has the TPM check that the signer signed what `tpm->session` has proven so far. */
int tpm_authorize(struct tpm *tpm, const struct tpm_signer *signer);
