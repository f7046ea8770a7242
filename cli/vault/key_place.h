/* Where a root key is to be kept, in a TPM or in a development file, and putting it there. */
#pragma once

#include "common/base/error.h"
#include "common/keys/tpm_signed.h"

struct key_place {
    char *file; /* Absolute; NULL for a TPM. */
    char *tcti;
    uint32_t pcrs;
    char *storage_key; /* The TPM that it must be, or NULL for whichever is at `tcti`. */
    bool has_signer;
    struct tpm_signer signer;
};

/* --tpm, --dev-root-file, --pcrs and --pcr-key, each NULL if absent. */
struct key_flags {
    const char *tcti, *file, *pcrs, *pcr_key;
};

void key_place_release(struct key_place *place);

static inline void auto_key_place_release(struct key_place *place)
{
    key_place_release(place);
}

/* What the flags leave open is as in `seal`, or the default if that is NULL. */
int key_place_choose(struct key_place *place, const json_t *seal, struct key_flags flags,
                     struct error *error);

/* Gives the seal. A file is made if it is absent, and never overwritten. */
int key_place_seal(const struct key_place *place, const struct secret *root, json_t **seal,
                   struct error *error);

/* "sealed in the TPM at ... against PCR 7", or "kept in the file ...". */
char *key_place_describe(const struct key_place *place);

/* A root record for a key that is made now. It takes over `seal` and `recovery`. */
json_t *record_new(const struct secret *root, json_t *seal, json_t *recovery);

void print_recovery_key(const struct secret *key);
