/* Seals a key in a TPM 2.0 against PCRs of the SHA-256 bank. Nothing is stored in the TPM and none
 * of its passwords is set, so it stays as usable for others, such as LUKS. A seal is:
 *
 *   {"type": "tpm", "tcti", "storage_key": HEX, "pcrs": {"7": HEX}, "public", "private",
 *    "signer"?} */
#pragma once

#include "common/base/error.h"
#include "common/keys/tpm_signed.h"

#define TPM_DEFAULT_TCTI "device:/dev/tpmrm0"
#define TPM_DEFAULT_PCRS "7"
#define TPM_PCR_COUNT 24

/* "7", "7+11" or "7,11", as one bit for each PCR. */
int tpm_parse_pcrs(const char *text, uint32_t *pcrs, struct error *error);

uint32_t tpm_seal_pcrs(const json_t *seal);

struct pcr_text {
    char text[3 * TPM_PCR_COUNT];
};

struct pcr_text tpm_format_pcrs(uint32_t pcrs);

struct tpm_target {
    const char *tcti;
    uint32_t pcrs;
    const char *storage_key;         /* As an earlier seal pinned it; NULL accepts any TPM. */
    const struct tpm_signer *signer; /* Who must have signed PCR 11 as well, or NULL. */
};

/* Seals against the PCRs' present values, and proves that the seal opens. */
int tpm_seal(const struct tpm_target *target, const struct secret *key, json_t **seal,
             struct error *error);

/* `tcti` may be NULL for the seal's own. The error's code is "no_tpm", "wrong_tpm", "pcr_changed",
 * "not_signed" or "tpm_failed". */
int tpm_unseal(const json_t *seal, const char *tcti, struct secret **key, struct error *error);
