/* The governor's word to vaultd that it has just allowed a tenant's call to a provider. The gateway
 * only carries it: the key that signs stays with the governor, and vaultd needs its public half.
 *
 * A ticket is base64 of the time at which it ends and an Ed25519 signature. All tickets of one
 * period end together, at the start of a later one. So each side need do its sums once a period. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/secret.h"
#include "common/host/layout.h"

#define TICKET_PERIOD (10 * SECOND)
#define TICKET_LIFE (3 * TICKET_PERIOD) /* At the least, and one period more at the most. */
#define TICKET_KEY_LEN 32

struct ticket_subject {
    struct slice company, tenant_user, provider;
};

/* Unlike for any other subject. */
void ticket_subject_encode(struct buffer *out, const struct ticket_subject *subject);

void ticket_sign(struct buffer *out, const struct secret *key, const struct ticket_subject *subject,
                 uint64_t now);
void ticket_public_key(struct buffer *out, const struct secret *key);

/* 0, -ETIME if it is good but not now, or -EKEYREJECTED. */
int ticket_check(struct slice ticket, struct slice public_key, const struct ticket_subject *subject,
                 uint64_t now);

/* Where the governor shows its public key, in hex. The caller frees it. */
char *ticket_public_key_path(const struct layout *layout);
