/* Where a root key is to be kept, in a TPM or in a development file, and putting it there. */
#pragma once

#include "common/error.h"
#include "common/vault/crypto.h"

struct home {
    char *file; /* Absolute; NULL for a TPM. */
    char *tcti;
    uint32_t pcrs;
    char *storage_key; /* The TPM that it must be, or NULL for whichever is at `tcti`. */
};

void home_release(struct home *home);

static inline void auto_home_release(struct home *home)
{
    home_release(home);
}

/* From the three flags, each NULL if absent. What they leave open is as in `seal`, or the default
 * if that is NULL. */
int home_choose(struct home *home, const json_t *seal, const char *tcti, const char *file,
                const char *pcrs, struct error *error);

/* Gives the seal. A file is made if it is absent, and never overwritten. */
int home_seal(const struct home *home, const struct secret *root, json_t **seal,
              struct error *error);

/* "sealed in the TPM at ... against PCR 7", or "kept in the file ...". */
char *home_describe(const struct home *home);

/* A root record for a key that is made now. It takes over `seal` and `recovery`. */
json_t *record_new(const struct secret *root, json_t *seal, json_t *recovery);

void print_recovery_key(const struct secret *key);
