/* The three calls of a cloud KMS, on the same hierarchy as the stored secrets. */
#include "vaultd/vault.h"

static int read_tenant(struct rpc_call *call, const char *key, struct tenant *tenant)
{
    int r = require_root(call);

    if (r < 0)
        return r;
    r = tenant_parse(json_object_get(call->params, key), tenant, &call->error);
    if (r < 0)
        error_prefix(&call->error, "%s", key);
    return r;
}

static json_t *wrap(const struct rpc_call *call, struct tenant tenant, const struct secret *key)
{
    const struct vault *vault = call->context;
    AUTO(buffer_release) struct buffer wrapped = {0};

    data_key_wrap(&wrapped, vault->root, tenant, key);
    return bytes_to_json(buffer_slice(&wrapped));
}

static int unwrap(struct rpc_call *call, struct secret **key)
{
    const struct vault *vault = call->context;
    AUTO(buffer_release) struct buffer wrapped = {0};
    struct tenant tenant;
    int r = read_tenant(call, "ctx", &tenant);

    if (r < 0)
        return r;
    if (bytes_from_json(&wrapped, call->params, "wrapped") < 0)
        return error_set_code(&call->error, EINVAL, "bad_params", "wrapped must be base64");

    *key = data_key_unwrap(vault->root, tenant, buffer_slice(&wrapped));
    if (!*key)
        return error_set_code(&call->error, EBADMSG, "decrypt_failed",
                              "the data key is damaged, or was wrapped for another tenant or "
                              "under another root key");
    return 0;
}

int handle_generate_data_key(struct rpc_call *call)
{
    AUTO(secret_free) struct secret *key = secret_random(KEY_SIZE);
    struct tenant tenant;
    int r = read_tenant(call, "ctx", &tenant);

    if (r == 0)
        call->result = json_pack("{so,so}", "plaintext", bytes_to_json(secret_slice(key)),
                                 "wrapped", wrap(call, tenant, key));
    return r;
}

int handle_decrypt_data_key(struct rpc_call *call)
{
    AUTO(secret_free) struct secret *key = NULL;
    int r = unwrap(call, &key);

    if (r == 0)
        call->result = json_pack("{so}", "plaintext", bytes_to_json(secret_slice(key)));
    return r;
}

int handle_re_encrypt(struct rpc_call *call)
{
    AUTO(secret_free) struct secret *key = NULL;
    struct tenant receiver;
    int r = read_tenant(call, "to_ctx", &receiver);

    if (r >= 0)
        r = unwrap(call, &key);
    if (r == 0)
        call->result = json_pack("{so}", "wrapped", wrap(call, receiver, key));
    return r;
}
