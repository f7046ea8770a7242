/* The admin's calls on stored secrets. */
#include "common/clock.h"
#include "common/keyfile.h"
#include "vaultd/inject/inject.h"
#include "vaultd/vault.h"

#define PAGE_ROWS 256
#define PAGE_FULL 1

/* The one way into the store: no value is bound to an injection that cannot send it. */
static int bind_and_put(struct rpc_call *call, struct entry *entry, struct slice value)
{
    const struct vault *vault = call->context;

    if (value.len > KEYFILE_MAX)
        return error_set_code(&call->error, EFBIG, "bad_secret", "a secret holds at most %zu KiB",
                              KEYFILE_MAX / 1024);

    int r = injection_check(json_object_get(entry->destination, "inject"), value, &call->error);
    if (r < 0)
        return r;
    entry_bind(entry, vault->root);
    entry->updated = clock_realtime();
    return store_put(vault->store, entry, &call->error);
}

int handle_secret_set(struct rpc_call *call)
{
    const struct vault *vault = call->context;
    AUTO(entry_release) struct entry entry = {0};
    AUTO(buffer_release) struct buffer value = {.sensitive = true};
    int r = require_root(call);

    if (r >= 0)
        r = name_entry(call, &entry);
    if (r >= 0)
        r = rpc_unpack(call, "{sO}", "destination", &entry.destination);
    if (r < 0)
        return r;
    if (bytes_from_json(&value, call->params, "value") < 0)
        return error_set_code(&call->error, EINVAL, "bad_params", "value must be base64");

    entry_seal(&entry, vault->root, buffer_slice(&value));
    return bind_and_put(call, &entry, buffer_slice(&value));
}

int handle_secret_bind(struct rpc_call *call)
{
    const struct vault *vault = call->context;
    AUTO(entry_release) struct entry entry = {0};
    AUTO(secret_free) struct secret *value = NULL;
    int r = require_root(call);

    if (r >= 0)
        r = name_entry(call, &entry);
    if (r >= 0)
        r = store_get(vault->store, &entry, &call->error);
    if (r >= 0)
        r = entry_open(&entry, vault->root, &value, &call->error);
    if (r < 0)
        return r;

    call->result = json_pack("{so}", "previous", TAKE_PTR(entry.destination));
    r = rpc_unpack(call, "{sO}", "destination", &entry.destination);
    return r < 0 ? r : bind_and_put(call, &entry, secret_slice(value));
}

int handle_secret_remove(struct rpc_call *call)
{
    const struct vault *vault = call->context;
    struct entry entry = {0};
    int r = name_entry(call, &entry);

    return r < 0 ? r : store_remove(vault->store, &entry, &call->error);
}

struct page {
    const struct vault *vault;
    json_t *(*describe)(const struct vault *vault, const struct entry *entry);
    json_t *rows;
};

static int add_to_page(struct entry *entry, void *context)
{
    struct page *page = context;

    if (json_array_size(page->rows) == PAGE_ROWS)
        return PAGE_FULL;
    json_array_append_new(page->rows, page->describe(page->vault, entry));
    return 0;
}

/* In pages, so that a long listing does not hold up the gateway. `after` is the last row seen. */
static int answer_with_page(struct rpc_call *call, struct page page)
{
    AUTO(json_decref) json_t *rows = page.rows = json_array();
    const json_t *last = json_object_get(call->params, "after");
    struct entry after = {
        .tenant = {json_text_at(last, "company_id"), json_text_at(last, "tenant_user_id")},
        .ref = json_text_at(last, "ref"),
    };
    int r = store_walk(page.vault->store, last ? &after : NULL, add_to_page, &page, &call->error);

    if (r < 0)
        return r;
    call->result = json_pack("{sO,sb,ss?}", "rows", rows, "more", r == PAGE_FULL, "root_id",
                             json_text_at(page.vault->record, "id"));
    return 0;
}

static json_t *describe_state(const struct vault *vault, const struct entry *entry)
{
    AUTO(secret_free) struct secret *value = NULL;
    struct error ignored;
    const char *state = "sealed";

    if (vault->root)
        state = entry_open(entry, vault->root, &value, &ignored) == 0 ? "ok" : "damaged";
    return json_pack("{ss,ss,ss,sO?,ss,ss}", "company_id", entry->tenant.company, "tenant_user_id",
                     entry->tenant.user, "ref", entry->ref, "destination", entry->destination,
                     "updated", clock_format(entry->updated).text, "state", state);
}

static json_t *describe_wrapped(const struct vault *vault, const struct entry *entry)
{
    (void)vault;
    return entry_to_json(entry);
}

int handle_secret_list(struct rpc_call *call)
{
    return answer_with_page(call, (struct page){call->context, describe_state});
}

int handle_secret_export(struct rpc_call *call)
{
    return answer_with_page(call, (struct page){call->context, describe_wrapped});
}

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

static int import_row(struct rpc_call *call, const json_t *row, bool replace)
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
    return r < 0 ? r : bind_and_put(call, &entry, secret_slice(value));
}

int handle_secret_import(struct rpc_call *call)
{
    const struct vault *vault = call->context;
    int replace = false, dry_run = false;
    json_t *rows;
    int r = require_root(call);

    if (r >= 0)
        r = rpc_unpack(call, "{so,s?b,s?b}", "rows", &rows, "replace", &replace, "dry_run",
                       &dry_run);
    if (r == 0 && !json_is_array(rows))
        r = error_set_code(&call->error, EINVAL, "bad_params", "rows must be a list");
    if (r >= 0)
        r = store_begin(vault->store, &call->error);
    if (r < 0)
        return r;

    for (size_t i = 0; r == 0 && i < json_array_size(rows); i++)
        r = import_row(call, json_array_get(rows, i), replace);
    if (!dry_run)
        return store_finish(vault->store, r, &call->error);
    store_finish(vault->store, -ECANCELED, &call->error);
    return r;
}
