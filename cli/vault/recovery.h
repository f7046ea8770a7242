/* The recovery key is an X25519 private key. The root record keeps the root key encrypted to its
 * public half, so a rotation needs no recovery key and leaves it valid:
 *
 *   {"public_key", "mac", "ephemeral_key", "wrapped"}
 *
 * The MAC, under the root key, keeps anyone who can edit the record from naming their own. */
#pragma once

#include "common/base/error.h"
#include "common/keys/crypto.h"

/* Nine groups of eight hex digits; the last is a checksum. */
struct secret *recovery_key_format(const struct secret *key);
int recovery_key_parse(struct slice text, struct secret **key, struct error *error);

json_t *recovery_new(const struct secret *key, const struct secret *root);

/* The same recovery key, for a new root key. */
int recovery_renew(const json_t *recovery, const struct secret *old_root,
                   const struct secret *new_root, json_t **renewed, struct error *error);

int recovery_open(const json_t *recovery, const struct secret *key, struct secret **root,
                  struct error *error);
