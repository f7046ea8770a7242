#include "common/keys/ticket.h"

#include <openssl/err.h>
#include <openssl/evp.h>

#include "common/base/cursor.h"
#include "common/base/memory.h"
#include "common/keys/crypto.h"

#define SIGNATURE_LEN 64

DEFINE_AUTO(EVP_PKEY *, EVP_PKEY_free)
DEFINE_AUTO(EVP_MD_CTX *, EVP_MD_CTX_free)

void ticket_subject_encode(struct buffer *out, const struct ticket_subject *subject)
{
    buffer_append_sized(out, subject->company, 4);
    buffer_append_sized(out, subject->tenant_user, 4);
    buffer_append_sized(out, subject->provider, 4);
}

static void write_message(struct buffer *out, const struct ticket_subject *subject, uint64_t ends)
{
    buffer_append(out, SLICE("tower-ticket-1"));
    buffer_append_uint(out, ends, 8);
    ticket_subject_encode(out, subject);
}

static EVP_PKEY *private_key_of(const struct secret *key)
{
    return EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, key->bytes, key->len);
}

void ticket_sign(struct buffer *out, const struct secret *key, const struct ticket_subject *subject,
                 uint64_t now)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *private = private_key_of(key);
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *context = EVP_MD_CTX_new();
    AUTO(buffer_release) struct buffer message = {0}, ticket = {0};
    uint64_t ends = now - now % TICKET_PERIOD + TICKET_PERIOD + TICKET_LIFE;
    uint8_t signature[SIGNATURE_LEN];

    write_message(&message, subject, ends);
    crypto_require(private && context &&
                   EVP_DigestSignInit(context, NULL, NULL, NULL, private) == 1 &&
                   EVP_DigestSign(context, signature, &(size_t){sizeof(signature)},
                                  (const uint8_t *)message.data, buffer_len(&message)) == 1);
    buffer_append_uint(&ticket, ends, 8);
    buffer_append(&ticket, BYTES_OF(signature));
    base64_encode(out, buffer_slice(&ticket));
}

void ticket_public_key(struct buffer *out, const struct secret *key)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *private = private_key_of(key);
    uint8_t public[TICKET_KEY_LEN];

    crypto_require(private &&
                   EVP_PKEY_get_raw_public_key(private, public, &(size_t){sizeof(public)}) == 1);
    buffer_append(out, BYTES_OF(public));
}

static bool is_signed(struct slice message, struct slice signature, struct slice public_key)
{
    AUTO(EVP_PKEY_free)
    EVP_PKEY *public = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL,
                                                   (const uint8_t *)public_key.ptr, public_key.len);
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool holds = public && context &&
                 EVP_DigestVerifyInit(context, NULL, NULL, NULL, public) == 1 &&
                 EVP_DigestVerify(context, (const uint8_t *)signature.ptr, signature.len,
                                  (const uint8_t *)message.ptr, message.len) == 1;

    ERR_clear_error();
    return holds;
}

int ticket_check(struct slice ticket, struct slice public_key, const struct ticket_subject *subject,
                 uint64_t now)
{
    AUTO(buffer_release) struct buffer bytes = {0}, message = {0};

    if (base64_decode(&bytes, ticket) < 0)
        return -EKEYREJECTED;

    struct cursor signature = cursor_of(buffer_slice(&bytes));
    uint64_t ends = cursor_uint(&signature, 8);

    write_message(&message, subject, ends);
    if (!is_signed(buffer_slice(&message), signature.rest, public_key))
        return -EKEYREJECTED;

    /* One that was signed while the clock was ahead must not last for that much longer. */
    return now < ends && ends - now <= 2 * TICKET_LIFE ? 0 : -ETIME;
}

char *ticket_public_key_path(const struct layout *layout)
{
    return xasprintf("%s/ticket.pub", layout->run_of[SERVICE_GOVERNOR]);
}
