/* The vault's primitives. docs/vault.md shows how they form the key hierarchy. */
#pragma once

#include "common/base/secret.h"
#include "common/base/text.h"

#define KEY_SIZE 32

/* For OpenSSL calls that fail only when memory runs out or the library is broken. */
void crypto_require(bool succeeded);

struct digest {
    uint8_t bytes[32];
};

struct digest_text {
    char text[2 * sizeof(struct digest) + 1];
};

struct digest sha256(struct slice message);
struct digest hmac_sha256(struct slice key, struct slice message);
struct digest_text digest_format(struct digest digest);        /* Lower-case hex. */
bool digest_matches(struct digest digest, struct slice given); /* In constant time. */

/* HKDF-SHA256, giving KEY_SIZE bytes. */
struct secret *key_derive(const struct secret *key, const char *salt, struct slice info);

/* AES-256-GCM with no associated data: nonce(12) || tag(16) || ciphertext. */
void envelope_seal(struct buffer *out, const struct secret *key, struct slice plaintext);

/* NULL unless the envelope is whole and was sealed under this key. */
struct secret *envelope_open(const struct secret *key, struct slice envelope);

/* The same, for an envelope that must hold a key. */
struct secret *envelope_open_key(const struct secret *key, struct slice envelope);

/* Binary values travel in JSON as base64. */
json_t *bytes_to_json(struct slice bytes);
int bytes_from_json(struct buffer *out, const json_t *object, const char *key);
