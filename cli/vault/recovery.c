#include "cli/vault/recovery.h"

#include <ctype.h>
#include <openssl/evp.h>

#define GROUP_SIZE 4 /* Bytes, and also the checksum's. */

DEFINE_AUTO(EVP_PKEY *, EVP_PKEY_free)
DEFINE_AUTO(EVP_PKEY_CTX *, EVP_PKEY_CTX_free)

struct secret *recovery_key_format(const struct secret *key)
{
    AUTO(buffer_release) struct buffer text = {.sensitive = true};

    for (size_t i = 0; i < key->len; i += GROUP_SIZE) {
        hex_encode(&text, slice_head(slice_skip(secret_slice(key), i), GROUP_SIZE));
        buffer_append(&text, SLICE("-"));
    }
    hex_encode(&text, slice_head(BYTES_OF(sha256(secret_slice(key)).bytes), GROUP_SIZE));
    return secret_copy(buffer_slice(&text));
}

int recovery_key_parse(struct slice text, struct secret **key, struct error *error)
{
    AUTO(buffer_release) struct buffer digits = {.sensitive = true};
    AUTO(buffer_release) struct buffer bytes = {.sensitive = true};

    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] != '-' && !isspace((uint8_t)text.ptr[i]))
            buffer_append(&digits, (struct slice){&text.ptr[i], 1});
    if (hex_decode(&bytes, buffer_slice(&digits)) < 0 ||
        buffer_len(&bytes) != KEY_SIZE + GROUP_SIZE)
        return error_set(error, EINVAL,
                         "a recovery key is nine groups of eight hex digits; give it alone, as "
                         "`tower init` printed it");

    struct slice body = slice_head(buffer_slice(&bytes), KEY_SIZE);
    if (!slice_starts_with(BYTES_OF(sha256(body).bytes),
                           slice_skip(buffer_slice(&bytes), KEY_SIZE)))
        return error_set(error, EINVAL, "the recovery key has a typing mistake; check each group");
    *key = secret_copy(body);
    return 0;
}

struct public_key {
    uint8_t bytes[KEY_SIZE];
};

static EVP_PKEY *load_private(const struct secret *key)
{
    EVP_PKEY *pair = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, key->bytes, key->len);

    crypto_require(pair);
    return pair;
}

static struct public_key public_half(const struct secret *key)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *pair = load_private(key);
    struct public_key half;

    crypto_require(EVP_PKEY_get_raw_public_key(pair, half.bytes, &(size_t){sizeof(half.bytes)}));
    return half;
}

/* The envelope's key, from either side's private key and the other's public one. NULL if that is
 * not a usable point. */
static struct secret *agree(const struct secret *own, struct slice other, struct slice ephemeral,
                            struct slice recipient)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *pair = load_private(own);
    AUTO(EVP_PKEY_free)
    EVP_PKEY *peer =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, (const uint8_t *)other.ptr, other.len);
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *exchange = EVP_PKEY_CTX_new(pair, NULL);
    AUTO(secret_free) struct secret *shared = secret_new(KEY_SIZE);
    AUTO(buffer_release) struct buffer both = {0};

    if (!peer || EVP_PKEY_derive_init(exchange) != 1 ||
        EVP_PKEY_derive_set_peer(exchange, peer) != 1 ||
        EVP_PKEY_derive(exchange, shared->bytes, &shared->len) != 1)
        return NULL;
    buffer_append(&both, ephemeral);
    buffer_append(&both, recipient);
    return key_derive(shared, "tower-recovery", buffer_slice(&both));
}

static struct digest mac_of(const struct secret *root, struct slice recipient)
{
    AUTO(secret_free) struct secret *key = key_derive(root, "tower-recovery-mac", SLICE("1"));

    return hmac_sha256(secret_slice(key), recipient);
}

static json_t *wrap_for(struct slice recipient, const struct secret *root)
{
    AUTO(secret_free) struct secret *ephemeral = secret_random(KEY_SIZE);
    struct public_key sent = public_half(ephemeral);
    AUTO(secret_free)
    struct secret *key = agree(ephemeral, recipient, BYTES_OF(sent.bytes), recipient);
    AUTO(buffer_release) struct buffer wrapped = {0};

    crypto_require(key);
    envelope_seal(&wrapped, key, secret_slice(root));
    return json_pack("{so,so,so,so}", "public_key", bytes_to_json(recipient), "mac",
                     bytes_to_json(BYTES_OF(mac_of(root, recipient).bytes)), "ephemeral_key",
                     bytes_to_json(BYTES_OF(sent.bytes)), "wrapped",
                     bytes_to_json(buffer_slice(&wrapped)));
}

json_t *recovery_new(const struct secret *key, const struct secret *root)
{
    return wrap_for(BYTES_OF(public_half(key).bytes), root);
}

int recovery_renew(const json_t *recovery, const struct secret *old_root,
                   const struct secret *new_root, json_t **renewed, struct error *error)
{
    AUTO(buffer_release) struct buffer recipient = {0};
    AUTO(buffer_release) struct buffer mac = {0};

    if (bytes_from_json(&recipient, recovery, "public_key") < 0 ||
        bytes_from_json(&mac, recovery, "mac") < 0 ||
        !digest_matches(mac_of(old_root, buffer_slice(&recipient)), buffer_slice(&mac)))
        return error_set(error, EBADMSG,
                         "the vault's record of the recovery key was altered; run `tower vault "
                         "rotate --new-recovery-key`");
    *renewed = wrap_for(buffer_slice(&recipient), new_root);
    return 0;
}

int recovery_open(const json_t *recovery, const struct secret *key, struct secret **root,
                  struct error *error)
{
    AUTO(buffer_release) struct buffer ephemeral = {0};
    AUTO(buffer_release) struct buffer wrapped = {0};
    AUTO(secret_free) struct secret *wrapping_key = NULL;

    if (bytes_from_json(&ephemeral, recovery, "ephemeral_key") == 0 &&
        bytes_from_json(&wrapped, recovery, "wrapped") == 0)
        wrapping_key = agree(key, buffer_slice(&ephemeral), buffer_slice(&ephemeral),
                             BYTES_OF(public_half(key).bytes));

    *root = wrapping_key ? envelope_open_key(wrapping_key, buffer_slice(&wrapped)) : NULL;
    if (!*root)
        return error_set(error, EKEYREJECTED,
                         "that recovery key is well formed, but it is not this vault's");
    return 0;
}
