#include "vaultd/entry.h"

#include "common/base/clock.h"

static int check_id(const char *name, const char *id, struct error *error)
{
    if (!id || !*id || strchr(id, '|') || strlen(id) > ID_MAX)
        return error_set_code(error, EINVAL, "bad_params",
                              "%s must be a string of 1 to %d bytes, without '|'", name, ID_MAX);
    return 0;
}

int tenant_parse(const json_t *object, struct tenant *tenant, struct error *error)
{
    tenant->company = json_text_at(object, "company_id");
    tenant->user = json_text_at(object, "tenant_user_id");

    int r = check_id("company_id", tenant->company, error);
    return r < 0 ? r : check_id("tenant_user_id", tenant->user, error);
}

struct secret *tenant_key(const struct secret *root, struct tenant tenant)
{
    AUTO(buffer_release) struct buffer info = {0};

    buffer_printf(&info, "%s|%s", tenant.company, tenant.user);
    return key_derive(root, "naive-vault-kek", buffer_slice(&info));
}

void data_key_wrap(struct buffer *out, const struct secret *root, struct tenant tenant,
                   const struct secret *data_key)
{
    AUTO(secret_free) struct secret *key = tenant_key(root, tenant);

    envelope_seal(out, key, secret_slice(data_key));
}

struct secret *data_key_unwrap(const struct secret *root, struct tenant tenant,
                               struct slice wrapped)
{
    AUTO(secret_free) struct secret *key = tenant_key(root, tenant);

    return envelope_open_key(key, wrapped);
}

void entry_release(struct entry *entry)
{
    buffer_release(&entry->wrapped_dek);
    buffer_release(&entry->wrapped_value);
    buffer_release(&entry->binding);
    json_decref(TAKE_PTR(entry->destination));
}

static struct secret *data_key_of(const struct entry *entry, const struct secret *root)
{
    return data_key_unwrap(root, entry->tenant, buffer_slice(&entry->wrapped_dek));
}

static struct digest binding_of(const struct entry *entry, const struct secret *data_key)
{
    AUTO(secret_free) struct secret *key = key_derive(data_key, "tower-binding", SLICE("1"));
    AUTO(free) char *destination = json_dumps(entry->destination, JSON_COMPACT | JSON_SORT_KEYS);
    AUTO(buffer_release) struct buffer message = {0};

    buffer_append_sized(&message, slice_of(entry->tenant.company), 4);
    buffer_append_sized(&message, slice_of(entry->tenant.user), 4);
    buffer_append_sized(&message, slice_of(entry->ref), 4);
    buffer_append_sized(&message, slice_of(destination), 4);
    buffer_append_sized(&message, buffer_slice(&entry->wrapped_value), 4);
    return hmac_sha256(secret_slice(key), buffer_slice(&message));
}

void entry_seal(struct entry *entry, const struct secret *root, struct slice value)
{
    AUTO(secret_free) struct secret *data_key = secret_random(KEY_SIZE);

    data_key_wrap(&entry->wrapped_dek, root, entry->tenant, data_key);
    envelope_seal(&entry->wrapped_value, data_key, value);
}

void entry_bind(struct entry *entry, const struct secret *root)
{
    AUTO(secret_free) struct secret *data_key = data_key_of(entry, root);

    crypto_require(data_key);
    buffer_release(&entry->binding);
    buffer_append(&entry->binding, BYTES_OF(binding_of(entry, data_key).bytes));
}

static int refuse_damaged(const struct entry *entry, struct error *error)
{
    return error_set_code(error, EBADMSG, "decrypt_failed",
                          "the secret for %s (%s/%s) does not decrypt: it is damaged, or was "
                          "wrapped for another tenant or under another root key",
                          entry->ref, entry->tenant.company, entry->tenant.user);
}

static int open_value(const struct entry *entry, const struct secret *root, bool bound,
                      struct secret **value, struct error *error)
{
    AUTO(secret_free) struct secret *data_key = data_key_of(entry, root);
    AUTO(secret_free) struct secret *opened = NULL;

    if (data_key)
        opened = envelope_open(data_key, buffer_slice(&entry->wrapped_value));
    if (!opened)
        return refuse_damaged(entry, error);
    if (bound && !digest_matches(binding_of(entry, data_key), buffer_slice(&entry->binding)))
        return error_set_code(error, EBADMSG, "binding_failed",
                              "the secret for %s (%s/%s) was altered, or moved from another row",
                              entry->ref, entry->tenant.company, entry->tenant.user);
    *value = TAKE_PTR(opened);
    return 0;
}

int entry_open(const struct entry *entry, const struct secret *root, struct secret **value,
               struct error *error)
{
    return open_value(entry, root, true, value, error);
}

int entry_open_unbound(const struct entry *entry, const struct secret *root, struct secret **value,
                       struct error *error)
{
    return open_value(entry, root, false, value, error);
}

int entry_rewrap(struct entry *entry, const struct secret *old_root, const struct secret *new_root,
                 struct error *error)
{
    AUTO(secret_free) struct secret *data_key = data_key_of(entry, old_root);

    if (!data_key)
        return refuse_damaged(entry, error);
    buffer_release(&entry->wrapped_dek);
    data_key_wrap(&entry->wrapped_dek, new_root, entry->tenant, data_key);
    return 0;
}

json_t *entry_to_json(const struct entry *entry)
{
    return json_pack("{si,ss,ss,ss,so,so,sO?,so,ss}", "version", ENTRY_VERSION, "company_id",
                     entry->tenant.company, "tenant_user_id", entry->tenant.user, "ref", entry->ref,
                     "wrapped_dek", bytes_to_json(buffer_slice(&entry->wrapped_dek)),
                     "wrapped_value", bytes_to_json(buffer_slice(&entry->wrapped_value)),
                     "destination", entry->destination, "binding",
                     bytes_to_json(buffer_slice(&entry->binding)), "updated",
                     clock_format(entry->updated).text);
}

static int read_bytes(struct buffer *out, const json_t *row, const char *key, struct error *error)
{
    if (bytes_from_json(out, row, key) < 0 || buffer_len(out) == 0)
        return error_set_code(error, EINVAL, "bad_params", "%s must be a base64 string", key);
    return 0;
}

int entry_from_json(struct entry *entry, const json_t *row, struct error *error)
{
    json_int_t version = json_integer_value(json_object_get(row, "version"));

    if (version > ENTRY_VERSION)
        return error_set_code(error, ENOTSUP, "bad_params",
                              "the row has version %lld, and this Tower reads up to %d; upgrade it",
                              version, ENTRY_VERSION);

    entry->ref = json_text_at(row, "ref");
    entry->destination = json_incref(json_object_get(row, "destination"));
    int r = tenant_parse(row, &entry->tenant, error);
    if (r >= 0)
        r = check_id("ref", entry->ref, error);
    if (r >= 0)
        r = read_bytes(&entry->wrapped_dek, row, "wrapped_dek", error);
    if (r >= 0)
        r = read_bytes(&entry->wrapped_value, row, "wrapped_value", error);
    if (r == 0 && json_object_get(row, "binding"))
        r = read_bytes(&entry->binding, row, "binding", error);
    return r;
}
