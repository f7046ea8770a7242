#include "common/keys/crypto.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

#include "common/base/cursor.h"
#include "common/base/log.h"

#define NONCE_SIZE 12
#define TAG_SIZE 16

DEFINE_AUTO(EVP_CIPHER_CTX *, EVP_CIPHER_CTX_free)
DEFINE_AUTO(EVP_KDF *, EVP_KDF_free)
DEFINE_AUTO(EVP_KDF_CTX *, EVP_KDF_CTX_free)

void crypto_require(bool succeeded)
{
    if (succeeded)
        return;
    log_error("OpenSSL failed: %s", ERR_error_string(ERR_get_error(), NULL));
    abort();
}

struct digest sha256(struct slice message)
{
    struct digest digest;

    crypto_require(
        EVP_Q_digest(NULL, "SHA256", NULL, message.ptr, message.len, digest.bytes, NULL));
    return digest;
}

struct digest hmac_sha256(struct slice key, struct slice message)
{
    struct digest digest;

    crypto_require(EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, key.ptr, key.len,
                             (const uint8_t *)message.ptr, message.len, digest.bytes,
                             sizeof(digest.bytes), NULL));
    return digest;
}

struct digest_text digest_format(struct digest digest)
{
    AUTO(buffer_release) struct buffer hex = {0};
    struct digest_text result;

    hex_encode(&hex, BYTES_OF(digest.bytes));
    memcpy(result.text, buffer_string(&hex), sizeof(result.text));
    return result;
}

bool digest_matches(struct digest digest, struct slice given)
{
    return given.len == sizeof(digest.bytes) &&
           CRYPTO_memcmp(digest.bytes, given.ptr, given.len) == 0;
}

struct secret *key_derive(const struct secret *key, const char *salt, struct slice info)
{
    AUTO(EVP_KDF_free) EVP_KDF *hkdf = EVP_KDF_fetch(NULL, "HKDF", NULL);
    AUTO(EVP_KDF_CTX_free) EVP_KDF_CTX *context = EVP_KDF_CTX_new(hkdf);
    struct secret *derived = secret_new(KEY_SIZE);
    const OSSL_PARAM params[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", 0),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, (void *)key->bytes, key->len),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_SALT, (void *)salt, strlen(salt)),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_INFO, (void *)info.ptr, info.len),
        OSSL_PARAM_construct_end(),
    };

    crypto_require(context && EVP_KDF_derive(context, derived->bytes, KEY_SIZE, params) == 1);
    return derived;
}

/* Freeing the context wipes its key schedule. */
static EVP_CIPHER_CTX *start_gcm(const struct secret *key, const uint8_t *nonce, bool encrypt)
{
    static EVP_CIPHER *gcm; /* Looking it up costs more than opening an envelope. */
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();

    if (!gcm)
        gcm = EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL);
    crypto_require(context && gcm && key->len == KEY_SIZE &&
                   EVP_CipherInit_ex2(context, gcm, key->bytes, nonce, encrypt, NULL));
    return context;
}

void envelope_seal(struct buffer *out, const struct secret *key, struct slice plaintext)
{
    size_t size = NONCE_SIZE + TAG_SIZE + plaintext.len;
    uint8_t *nonce = (uint8_t *)buffer_reserve(out, size);
    uint8_t *tag = nonce + NONCE_SIZE, *ciphertext = tag + TAG_SIZE;
    int len;

    crypto_require(RAND_bytes(nonce, NONCE_SIZE) == 1);
    AUTO(EVP_CIPHER_CTX_free) EVP_CIPHER_CTX *gcm = start_gcm(key, nonce, true);
    crypto_require(
        EVP_EncryptUpdate(gcm, ciphertext, &len, (const uint8_t *)plaintext.ptr, plaintext.len) &&
        EVP_EncryptFinal_ex(gcm, ciphertext + len, &len) &&
        EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag));
    buffer_commit(out, size);
}

struct secret *envelope_open(const struct secret *key, struct slice envelope)
{
    struct cursor cursor = cursor_of(envelope);
    struct slice nonce = cursor_take(&cursor, NONCE_SIZE);
    struct slice tag = cursor_take(&cursor, TAG_SIZE);
    struct slice ciphertext = cursor.rest;
    int len;

    if (cursor.failed)
        return NULL;

    AUTO(secret_free) struct secret *plaintext = secret_new(ciphertext.len);
    AUTO(EVP_CIPHER_CTX_free) EVP_CIPHER_CTX *gcm = start_gcm(key, (const void *)nonce.ptr, false);
    crypto_require(EVP_DecryptUpdate(gcm, plaintext->bytes, &len, (const uint8_t *)ciphertext.ptr,
                                     ciphertext.len) &&
                   EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, (void *)tag.ptr));
    return EVP_DecryptFinal_ex(gcm, plaintext->bytes + len, &len) == 1 ? TAKE_PTR(plaintext) : NULL;
}

struct secret *envelope_open_key(const struct secret *key, struct slice envelope)
{
    return envelope.len == NONCE_SIZE + TAG_SIZE + KEY_SIZE ? envelope_open(key, envelope) : NULL;
}

json_t *bytes_to_json(struct slice bytes)
{
    AUTO(buffer_release) struct buffer text = {.sensitive = true};

    base64_encode(&text, bytes);
    return json_string(buffer_string(&text));
}

int bytes_from_json(struct buffer *out, const json_t *object, const char *key)
{
    const json_t *text = json_object_get(object, key);

    if (!json_is_string(text))
        return -EINVAL;
    return base64_decode(out, (struct slice){json_string_value(text), json_string_length(text)});
}
