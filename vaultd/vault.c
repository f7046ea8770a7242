#include "vaultd/vault.h"

static void adopt(void *context, void *prepared)
{
    AUTO(config_free) struct config *config = prepared;
    struct vault *vault = context;

    vault->admin_uid = config->vault.admin_uid;
    ticket_desk_configure(&vault->tickets, &config->vault);
    replies_forget(&vault->replies);
}

int vault_follow_config(struct vault *vault, struct error *error)
{
    return config_follower_new(vault->loop, &vault->layout,
                               &(struct config_user){vault, .adopt = adopt}, &vault->follower,
                               error);
}

static int handle_reload(struct rpc_call *call)
{
    const struct vault *vault = call->context;

    return vault->follower ? config_follower_reload(vault->follower, call) : 0;
}

int require_root(struct rpc_call *call)
{
    const struct vault *vault = call->context;

    if (!vault->root)
        return error_set_code(&call->error, ENOKEY, "sealed", "the vault is sealed: %s",
                              vault->why_sealed.message);
    return 0;
}

int name_entry(struct rpc_call *call, struct entry *entry)
{
    json_t *tenant;
    int r = rpc_unpack(call, "{so,ss}", "ctx", &tenant, "ref", &entry->ref);

    return r < 0 ? r : tenant_parse(tenant, &entry->tenant, &call->error);
}

/* No method gives an admin a stored value or the root key, and only the gateway may use one. */
const struct rpc_method vault_methods[] = {
    {"use", ROLE_GATEWAY, handle_use},
    {"health", ROLE_GATEWAY | ROLE_ADMIN, handle_health},

    {"generateDataKey", ROLE_ADMIN, handle_generate_data_key},
    {"decryptDataKey", ROLE_ADMIN, handle_decrypt_data_key},
    {"reEncrypt", ROLE_ADMIN, handle_re_encrypt},

    {"secret.set", ROLE_ADMIN, handle_secret_set},
    {"secret.bind", ROLE_ADMIN, handle_secret_bind},
    {"secret.remove", ROLE_ADMIN, handle_secret_remove},
    {"secret.list", ROLE_ADMIN, handle_secret_list},
    {"secret.export", ROLE_ADMIN, handle_secret_export},
    {"secret.import", ROLE_ADMIN, handle_secret_import},

    {"root.record", ROLE_ADMIN, handle_root_record},
    {"root.unseal", ROLE_ADMIN, handle_root_unseal},
    {"root.replace", ROLE_ADMIN, handle_root_replace},

    {"rows.next", ROLE_ADMIN, handle_rows_next},
    {"status", ROLE_ADMIN, handle_status},
    {"reload", ROLE_ADMIN, handle_reload},
    {0},
};
