/* `secret.import`. Rows come in several calls, each checked as it comes, and the last call stores
 * them all. So an import is whole or absent, and never holds up the gateway for long. */
#include "vaultd/vault.h"

#define MAX_ROWS 250000 /* They wait in memory. */

static int check_nothing_is_lost(struct rpc_call *call, const struct entry *entry,
                                 const struct secret *value)
{
    const struct vault *vault = call->context;
    AUTO(entry_release) struct entry stored = {entry->tenant, entry->ref};
    AUTO(secret_free) struct secret *stored_value = NULL;
    struct error damage;
    int r = store_get(vault->store, &stored, &call->error);

    if (r < 0)
        return r == -ENOENT ? 0 : r;
    if (entry_open(&stored, vault->root, &stored_value, &damage) < 0 ||
        slice_equal(secret_slice(stored_value), secret_slice(value)))
        return 0;
    return error_set_code(&call->error, EEXIST, "exists",
                          "a different secret is stored for %s (%s/%s); --replace overwrites it",
                          entry->ref, entry->tenant.company, entry->tenant.user);
}

static int stage_row(struct rpc_call *call, const json_t *row, bool replace)
{
    const struct vault *vault = call->context;
    AUTO(entry_release) struct entry entry = {0};
    AUTO(secret_free) struct secret *value = NULL;
    int r = entry_from_json(&entry, row, &call->error);

    if (r == 0 && buffer_len(&entry.binding))
        r = entry_open(&entry, vault->root, &value, &call->error);
    else if (r >= 0)
        r = entry_open_unbound(&entry, vault->root, &value, &call->error);
    if (r == 0 && !replace)
        r = check_nothing_is_lost(call, &entry, value);
    return r < 0 ? r : bind_entry(call, &entry, secret_slice(value)) ?: store_stage(vault->store, &entry, &call->error);
}

void import_abandon(struct vault *vault, const struct rpc_peer *peer)
{
    if (vault->import.peer != peer)
        return;
    store_drop_staged(vault->store);
    vault->import = (struct import){0};
}

static int stage_rows(struct rpc_call *call, const json_t *rows, bool replace)
{
    struct vault *vault = call->context;
    int r = 0;

    if (!json_is_array(rows))
        return error_set_code(&call->error, EINVAL, "bad_params", "rows must be a list");

    /* What was checked, and the root key that it is wrapped under, may no longer hold. */
    if (vault->import.changes_before != vault->changes)
        return error_set_code(&call->error, EAGAIN, "busy",
                              "another command changed the vault meanwhile; import again");
    vault->import.count += json_array_size(rows);
    if (vault->import.count > MAX_ROWS)
        return error_set_code(&call->error, EFBIG, "too_large",
                              "an import holds at most %d rows; split the file", MAX_ROWS);
    for (size_t i = 0; r == 0 && i < json_array_size(rows); i++)
        r = stage_row(call, json_array_get(rows, i), replace);
    return r;
}

int handle_secret_import(struct rpc_call *call)
{
    struct vault *vault = call->context;
    int replace = false, more = false;
    json_t *rows, *actor;

    if (!vault->import.peer)
        vault->import = (struct import){call->peer, vault->changes};
    if (vault->import.peer != call->peer)
        return error_set_code(&call->error, EBUSY, "busy",
                              "another import is under way; try again when it has ended");

    int r = require_root(call)
                ?: rpc_unpack(call, "{so,s?b,s?b,s?o!}", "rows", &rows, "replace", &replace, "more", &more, "actor", &actor)
                ?: stage_rows(call, rows, replace);

    if (r == 0 && more)
        return 0;
    r = r ?: change_begin(call)
          ?: end_change_of_rows(call, store_put_staged(vault->store, &call->error), "secret.import", vault->import.count);
    import_abandon(vault, call->peer);
    return r;
}
