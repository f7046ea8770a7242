#include "common/keys/root.h"

#include <stdio.h>

#include "common/base/memory.h"
#include "common/keys/keyfile.h"
#include "common/keys/tpm.h"

char *vault_database_path(const struct layout *layout)
{
    return xasprintf("%s/vault.db", layout->state_of[SERVICE_VAULTD]);
}

char *vault_source_path(const struct layout *layout)
{
    return xasprintf("%s/root-source.json", layout->state_of[SERVICE_VAULTD]);
}

struct digest_text root_id(const struct secret *root)
{
    AUTO(secret_free) struct secret *derived = key_derive(root, "tower-root-id", SLICE("1"));

    return digest_format(sha256(secret_slice(derived)));
}

bool root_matches(const json_t *record, const struct secret *root)
{
    return root->len == KEY_SIZE &&
           slice_equal(slice_of(root_id(root).text), slice_of(json_text_at(record, "id")));
}

const char *root_file_path(const json_t *record)
{
    return json_text_at(json_object_get(record, "seal"), "path");
}

static struct secret *cross_bridge(const json_t *record, const struct secret *older)
{
    AUTO(buffer_release) struct buffer bridge = {0};

    if (bytes_from_json(&bridge, json_object_get(record, "seal"), "bridge") < 0)
        return NULL;
    return envelope_open_key(older, buffer_slice(&bridge));
}

static int read_root_file(const json_t *record, const char *path, struct secret **root,
                          struct error *error)
{
    AUTO(secret_free) struct secret *key = NULL;
    int r = keyfile_read_hex(path, &key, error);

    if (r < 0) {
        snprintf(error->code, sizeof(error->code), "root_file");
        return r;
    }

    AUTO(secret_free)
    struct secret *found = root_matches(record, key) ? TAKE_PTR(key) : cross_bridge(record, key);
    if (!found || !root_matches(record, found))
        return error_set_code(error, EKEYREJECTED, "root_file",
                              "%s does not hold this vault's root key. Put the right file back, "
                              "or run `tower vault recover --dev-root-file NEW_FILE`",
                              path);
    *root = TAKE_PTR(found);
    return 0;
}

int root_unseal(const json_t *record, struct root_source instead, struct secret **root,
                struct error *error)
{
    const char *path = instead.file ? instead.file : root_file_path(record);
    AUTO(secret_free) struct secret *key = NULL;

    if (path)
        return read_root_file(record, path, root, error);

    int r = tpm_unseal(json_object_get(record, "seal"), instead.tcti, &key, error);
    if (r < 0)
        return r;
    if (!root_matches(record, key))
        return error_set_code(error, EKEYREJECTED, "tpm_failed",
                              "the TPM gave a key that is not this vault's; run `tower vault "
                              "recover`");
    *root = TAKE_PTR(key);
    return 0;
}

bool root_has_bridge(const json_t *record)
{
    return json_object_get(json_object_get(record, "seal"), "bridge") != NULL;
}
