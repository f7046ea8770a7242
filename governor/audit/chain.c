#include "governor/audit/chain.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "common/base/memory.h"
#include "governor/audit/row.h"

/* The first byte of each message, so that one kind of MAC never passes for another. */
enum purpose { FOR_ROW = 'R', FOR_OUTCOME = 'O', FOR_GAP = 'G', FOR_CHECKPOINT = 'C' };

struct signer {
    EVP_MAC_CTX *context;
    char uid[NODE_UID_LEN];
    struct buffer message, fields;
};

struct mac mac_of(struct value stored)
{
    struct mac mac = {0};

    if (stored.type == VALUE_BLOB && stored.bytes.len == MAC_LEN)
        memcpy(mac.bytes, stored.bytes.ptr, MAC_LEN);
    return mac;
}

bool mac_matches(struct mac expected, struct value stored)
{
    return CRYPTO_memcmp(expected.bytes, mac_of(stored).bytes, MAC_LEN) == 0;
}

int signer_new(const struct secret *key, const char *node_uid, struct signer **out,
               struct error *error)
{
    AUTO(signer_free) struct signer *signer = NEW(struct signer);
    char cipher[] = "AES-256-CBC";
    const OSSL_PARAM settings[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_CIPHER, cipher, 0),
        OSSL_PARAM_END,
    };
    EVP_MAC *algorithm = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_CMAC, NULL);

    signer->context = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
    EVP_MAC_free(algorithm);
    if (!signer->context || !EVP_MAC_init(signer->context, key->bytes, key->len, settings))
        return error_set(error, ENOTSUP, "OpenSSL offers no AES-256-CMAC. Check openssl.cnf.");
    memcpy(signer->uid, node_uid, NODE_UID_LEN);
    *out = TAKE_PTR(signer);
    return 0;
}

void signer_free(struct signer *signer)
{
    if (!signer)
        return;
    EVP_MAC_CTX_free(signer->context);
    buffer_release(&signer->message);
    buffer_release(&signer->fields);
    free(signer);
}

static struct buffer *start_message(struct signer *signer, enum purpose purpose)
{
    buffer_clear(&signer->message);
    buffer_append_uint(&signer->message, purpose, 1);
    buffer_append(&signer->message, (struct slice){signer->uid, NODE_UID_LEN});
    return &signer->message;
}

static struct mac sign_message(struct signer *signer)
{
    struct slice message = buffer_slice(&signer->message);
    struct mac mac;

    /* With a key that was accepted once, these fail only if memory is corrupt. */
    if (!EVP_MAC_init(signer->context, NULL, 0, NULL) ||
        !EVP_MAC_update(signer->context, (const uint8_t *)message.ptr, message.len) ||
        !EVP_MAC_final(signer->context, mac.bytes, &(size_t){0}, MAC_LEN))
        abort();
    return mac;
}

struct chain_link sign_row(struct signer *signer, struct chain_link previous, struct slice fields,
                           struct value closes)
{
    struct buffer *message = start_message(signer, FOR_ROW);

    values_encode(message, VALUES(mac_value(&previous.mac), int_value(previous.seq + 1), closes));
    buffer_append(message, fields);
    return (struct chain_link){previous.seq + 1, sign_message(signer)};
}

/* An empty OUTCOME_MORE is left out, so outcomes from before it existed keep their MACs. */
struct mac sign_outcome(struct signer *signer, const struct value *outcome)
{
    values_encode(start_message(signer, FOR_OUTCOME), outcome,
                  outcome[OUTCOME_MORE].type == VALUE_NULL ? OUTCOME_MORE : OUTCOME_FIELDS);
    return sign_message(signer);
}

struct mac sign_gap(struct signer *signer, struct chain_link before, struct chain_link last,
                    struct value closes)
{
    values_encode(start_message(signer, FOR_GAP),
                  VALUES(int_value(before.seq), mac_value(&before.mac), int_value(last.seq),
                         mac_value(&last.mac), closes));
    return sign_message(signer);
}

struct mac sign_checkpoint(struct signer *signer, struct slice text)
{
    buffer_append(start_message(signer, FOR_CHECKPOINT), text);
    return sign_message(signer);
}

static struct slice encode(struct signer *signer, const struct value *values, size_t count)
{
    buffer_clear(&signer->fields);
    values_encode(&signer->fields, values, count);
    return buffer_slice(&signer->fields);
}

bool stored_row_follows(struct signer *signer, struct chain_link previous,
                        const struct value *stored)
{
    struct chain_link expected =
        sign_row(signer, previous, encode(signer, stored, ROW_FIELDS), stored[STORED_CLOSES]);

    return expected.seq == stored[STORED_SEQ].number &&
           mac_matches(expected.mac, stored[STORED_MAC]);
}

bool stored_outcome_is_intact(struct signer *signer, const struct value *stored)
{
    const struct value *outcome = stored + STORED_OUTCOME;

    return outcome[OUTCOME_SEQ].type == VALUE_NULL ||
           mac_matches(sign_outcome(signer, outcome), stored[STORED_OUTCOME_MAC]);
}

void closes_append(struct buffer *closes, struct slice open, int64_t seq)
{
    for (struct cursor cursor = cursor_of(open); cursor.rest.len;) {
        uint64_t distance = seq - cursor_uint(&cursor, OPEN_ENTRY_LEN);

        if (distance <= UINT32_MAX)
            buffer_append_uint(closes, distance, CLOSES_ENTRY_LEN);
    }
}
