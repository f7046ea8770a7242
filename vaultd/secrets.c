/* The admin's calls on stored secrets. */
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/keys/keyfile.h"
#include "vaultd/inject/inject.h"
#include "vaultd/inject/pasted.h"
#include "vaultd/vault.h"

#define PAGE_ROWS 256
#define PAGE_FULL 1

int bind_entry(struct rpc_call *call, struct entry *entry, struct slice value)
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
    return 0;
}

static int end_change_of(struct rpc_call *call, int status, const char *action,
                         const struct entry *entry)
{
    const char *owner = json_text_at(call->params, "operator");
    AUTO(free)
    char *subject =
        owner && is_by_root(call)
            ? xasprintf("%s for %s", entry->ref, owner)
            : xasprintf("%s for %s/%s", entry->ref, entry->tenant.company, entry->tenant.user);

    return change_end(call, status, action, subject);
}

static int bind_and_put(struct rpc_call *call, const char *action, struct entry *entry,
                        struct slice value)
{
    const struct vault *vault = call->context;

    return bind_entry(call, entry, value) ?: change_begin(call)
           ?: end_change_of(call, store_put(vault->store, entry, &call->error), action, entry);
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
    return pasted_check(json_object_get(entry.destination, "inject"), buffer_slice(&value),
                        &call->error)
               ?: bind_and_put(call, "secret.set", &entry, buffer_slice(&value));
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
    return r < 0 ? r : bind_and_put(call, "secret.bind", &entry, secret_slice(value));
}

int handle_secret_remove(struct rpc_call *call)
{
    const struct vault *vault = call->context;
    struct entry entry = {0};

    return name_entry(call, &entry) ?: change_begin(call)
           ?: end_change_of(call, store_remove(vault->store, &entry, &call->error), "secret.remove", &entry);
}

struct secret_page {
    const struct vault *vault;
    json_t *(*describe)(const struct vault *vault, const struct entry *entry);
    json_t *rows;
};

static int add_to_page(struct entry *entry, void *context)
{
    struct secret_page *page = context;

    if (json_array_size(page->rows) == PAGE_ROWS)
        return PAGE_FULL;
    json_array_append_new(page->rows, page->describe(page->vault, entry));
    return 0;
}

/* In pages, so that a long listing does not hold up the gateway. `after` is the last row seen. */
static int answer_with_page(struct rpc_call *call, struct secret_page page)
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
    return answer_with_page(call, (struct secret_page){call->context, describe_state});
}

int end_change_of_rows(struct rpc_call *call, int status, const char *action, uint64_t count)
{
    AUTO(free)
    char *subject = xasprintf("%ju wrapped row%s", (uintmax_t)count, count == 1 ? "" : "s");

    return change_end(call, status, action, subject);
}

/* No page leaves before the export has its row. */
int handle_secret_export(struct rpc_call *call)
{
    struct vault *vault = call->context;
    uint64_t count;
    int r = 0;

    if (!json_object_get(call->params, "after") || vault->exporter != call->peer)
        r = store_count(vault->store, &count, &call->error) ?: change_begin(call)
                ?: end_change_of_rows(call, 0, "secret.export", count);
    if (r < 0)
        return r;
    vault->exporter = call->peer;
    return answer_with_page(call, (struct secret_page){vault, describe_wrapped});
}
