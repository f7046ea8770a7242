/* The calls about the root key. A key only ever comes in by them: `tower vault` does the work with
 * the TPM, which the confined vaultd cannot reach, and hands over the result. */
#include "common/base/log.h"
#include "common/files/file.h"
#include "common/keys/root.h"
#include "common/keys/tpm.h"
#include "vaultd/vault.h"

static json_t *describe_source(const json_t *record)
{
    const json_t *seal = json_object_get(record, "seal");
    const char *path = root_file_path(record);

    if (path)
        return json_pack("{ss,ss}", "type", "file", "path", path);
    return json_pack("{ss,ss?,ss,so*}", "type", "tpm", "tcti", json_text_at(seal, "tcti"), "pcrs",
                     tpm_format_pcrs(tpm_seal_pcrs(seal)).text, "signed",
                     json_object_get(seal, "signer") ? json_true() : NULL);
}

void vault_publish_source(const struct vault *vault)
{
    AUTO(free) char *path = vault_source_path(&vault->layout);
    AUTO(json_decref) json_t *source = describe_source(vault->record);
    AUTO(buffer_release) struct buffer text = {0};

    json_object_set_new(source, "version", json_integer(ROOT_RECORD_VERSION));
    json_append(&text, source);

    int r = file_update(path, buffer_slice(&text), 0600);
    if (r < 0)
        log_warning("cannot write %s: %s", path, strerror(-r));
}

int handle_health(struct rpc_call *call)
{
    const struct vault *vault = call->context;

    call->result = json_pack("{ss}", "status", vault->root ? "ok" : "sealed");
    return 0;
}

int handle_status(struct rpc_call *call)
{
    const struct vault *vault = call->context;
    uint64_t entries;
    int r = store_count(vault->store, &entries, &call->error);

    if (r < 0)
        return r;

    handle_health(call);
    if (!vault->root)
        json_object_update_new(call->result,
                               json_pack("{ss,so}", "cause", vault->why_sealed.code, "message",
                                         text_to_json(slice_of(vault->why_sealed.message))));
    json_object_set_new(call->result, "entries", json_integer((json_int_t)entries));
    if (vault->record)
        json_object_set_new(call->result, "root",
                            json_pack("{ss?,ss?,so,sb}", "id", json_text_at(vault->record, "id"),
                                      "created", json_text_at(vault->record, "created"), "source",
                                      describe_source(vault->record), "rotation_unfinished",
                                      root_has_bridge(vault->record)));
    return 0;
}

int handle_root_record(struct rpc_call *call)
{
    const struct vault *vault = call->context;

    call->result = json_pack("{sO*}", "record", vault->record);
    return 0;
}

static int read_root(struct rpc_call *call, const json_t *record, struct secret **root)
{
    AUTO(buffer_release) struct buffer bytes = {.sensitive = true};
    int r = bytes_from_json(&bytes, call->params, "root");

    *root = secret_copy(buffer_slice(&bytes));
    if (r < 0 || !root_matches(record, *root))
        return error_set_code(&call->error, EKEYREJECTED, "wrong_key",
                              "that is not the root key that the record names");
    return 0;
}

int handle_root_unseal(struct rpc_call *call)
{
    struct vault *vault = call->context;
    AUTO(secret_free) struct secret *root = NULL;
    int r = read_root(call, vault->record, &root);

    if (r == 0 && !vault->root)
        vault->root = TAKE_PTR(root);
    return r;
}

struct rotation {
    struct rpc_call *call;
    const struct secret *new_root;
    json_int_t count;
};

static int rewrap(struct entry *entry, void *context)
{
    struct rotation *rotation = context;
    const struct vault *vault = rotation->call->context;
    struct error *error = &rotation->call->error;
    int r = entry_rewrap(entry, vault->root, rotation->new_root, error);

    if (r < 0) {
        error_prefix(error, "nothing was changed. First remove this secret, or store it again");
        return r;
    }
    rotation->count++;
    return store_put(vault->store, entry, error);
}

static int commit_root(struct rpc_call *call, const json_t *record, const struct secret *root)
{
    const struct vault *vault = call->context;
    struct rotation rotation = {call, root};
    const char *action = json_text_at(call->params, "action"),
               *subject = json_text_at(call->params, "subject");
    int r = change_begin(call);

    if (r < 0)
        return r;
    if (vault->record && !root_matches(vault->record, root))
        r = store_walk(vault->store, NULL, rewrap, &rotation, &call->error);
    if (r >= 0)
        r = store_put_root(vault->store, record, &call->error);
    call->result = json_pack("{sI}", "rewrapped", rotation.count);

    /* Only root may word the row, or leave it out of a rotation's second step. */
    if (!is_by_root(call))
        return change_end(call, r, "root.replace", json_text_at(record, "id"));
    return change_end(call, r, action, subject);
}

/* Enrols, reseals or rotates. `replaces` is the id of the root key that the caller started from. */
int handle_root_replace(struct rpc_call *call)
{
    struct vault *vault = call->context;
    AUTO(secret_free) struct secret *root = NULL;
    json_t *record = json_object_get(call->params, "record");
    int r = vault->record ? require_root(call) : 0;

    if (r < 0)
        return r;
    if (!slice_equal(slice_of(json_text_at(call->params, "replaces")),
                     slice_of(json_text_at(vault->record, "id"))))
        return error_set_code(&call->error, EEXIST, "exists",
                              "the vault has another root key by now; nothing was changed");
    if (json_integer_value(json_object_get(record, "version")) != ROOT_RECORD_VERSION)
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "this vaultd takes root records of version %d; restart it after an "
                              "upgrade",
                              ROOT_RECORD_VERSION);

    r = read_root(call, record, &root);
    if (r >= 0)
        r = commit_root(call, record, root);
    if (r < 0)
        return r;

    json_decref(vault->record);
    secret_free(vault->root);
    vault->record = json_incref(record);
    vault->root = TAKE_PTR(root);
    vault_publish_source(vault);
    return 0;
}
