/* One stored secret, and the keys above it:
 *
 *   root key --HKDF--> tenant key --wraps--> data key --wraps--> value
 *                                               '--HKDF--> binding key
 *
 * Envelopes carry no associated data, so the binding, an HMAC, ties a value to its tenant, ref and
 * destination. It hangs on the data key, and so survives a new root key. */
#pragma once

#include "common/base/error.h"
#include "common/keys/crypto.h"

#define ENTRY_VERSION 1
#define ID_MAX 255

/* Its strings are borrowed. */
struct tenant {
    const char *company, *user;
};

/* From {"company_id", "tenant_user_id"}. Refuses ids under which two tenants could share a key. */
int tenant_parse(const json_t *object, struct tenant *tenant, struct error *error);

struct secret *tenant_key(const struct secret *root, struct tenant tenant);
void data_key_wrap(struct buffer *out, const struct secret *root, struct tenant tenant,
                   const struct secret *data_key);
struct secret *data_key_unwrap(const struct secret *root, struct tenant tenant,
                               struct slice wrapped); /* NULL on failure. */

struct entry {
    struct tenant tenant;
    const char *ref; /* Borrowed too. */
    struct buffer wrapped_dek, wrapped_value, binding;
    json_t *destination;
    uint64_t updated;
};

void entry_release(struct entry *entry);

static inline void auto_entry_release(struct entry *entry)
{
    entry_release(entry);
}

/* Wraps the value under a fresh data key. The entry must then be bound. */
void entry_seal(struct entry *entry, const struct secret *root, struct slice value);

/* Binds an entry that opens to its present tenant, ref and destination. */
void entry_bind(struct entry *entry, const struct secret *root);

/* The error is "decrypt_failed", or "binding_failed" for a value that belongs elsewhere. */
int entry_open(const struct entry *entry, const struct secret *root, struct secret **value,
               struct error *error);

/* Without checking the binding: only for a row that an administrator brings from elsewhere. */
int entry_open_unbound(const struct entry *entry, const struct secret *root, struct secret **value,
                       struct error *error);

int entry_rewrap(struct entry *entry, const struct secret *old_root, const struct secret *new_root,
                 struct error *error);

/* As `tower secret export` prints it. */
json_t *entry_to_json(const struct entry *entry);
int entry_from_json(struct entry *entry, const json_t *row, struct error *error);
