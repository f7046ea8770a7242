/* What binds the log together. Each row's MAC covers the row and the MAC before it. An outcome has
 * a MAC of its own, and the next row to be written lists it in `closes`, so that its removal shows.
 *
 * The MAC is AES-256-CMAC (NIST SP 800-38B), which takes a quarter of HMAC-SHA256's time on
 * processors without SHA instructions. */
#pragma once

#include "common/base/error.h"
#include "common/base/secret.h"
#include "governor/store/value.h"

#define MAC_LEN 16

struct mac {
    uint8_t bytes[MAC_LEN];
};

/* A place in the chain. Zeroed, it is the start. */
struct chain_link {
    int64_t seq;
    struct mac mac;
};

static inline struct value mac_value(const struct mac *mac)
{
    return blob_value((struct slice){(const char *)mac->bytes, MAC_LEN});
}

struct mac mac_of(struct value stored); /* Zeros if it is no MAC. */
bool mac_matches(struct mac expected, struct value stored);

/* For one thread at a time. The node's uid goes into every MAC, so hosts may share a key. */
struct signer;

int signer_new(const struct secret *key, const char *node_uid, struct signer **signer,
               struct error *error);
void signer_free(struct signer *signer);
DEFINE_AUTO(struct signer *, signer_free)

/* `fields` come from values_encode(). */
struct chain_link sign_row(struct signer *signer, struct chain_link previous, struct slice fields,
                           struct value closes);
struct mac sign_gap(struct signer *signer, struct chain_link before, struct chain_link last,
                    struct value closes);
struct mac sign_checkpoint(struct signer *signer, struct slice text);

struct mac sign_outcome(struct signer *signer, const struct value *outcome);

/* For a row of SELECT_STORED. A missing outcome counts as intact here. */
bool stored_row_follows(struct signer *signer, struct chain_link previous,
                        const struct value *stored);
bool stored_outcome_is_intact(struct signer *signer, const struct value *stored);

/* In memory, the rows whose outcomes no row closes yet are a list of eight-byte numbers. In
 * `closes` each takes four bytes: its distance below the row's own seq. */
#define OPEN_ENTRY_LEN 8
#define CLOSES_ENTRY_LEN 4
void closes_append(struct buffer *closes, struct slice open, int64_t seq);
