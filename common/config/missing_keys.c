#include "common/config/missing_keys.h"

#include "common/base/clock.h"
#include "common/ipc/rpc.h"

static bool is_of_tenant(const json_t *row, const struct operator_config *who)
{
    return slice_equal(slice_of(json_text_at(row, "company_id")), slice_of(who->company)) &&
           slice_equal(slice_of(json_text_at(row, "tenant_user_id")), slice_of(who->tenant_user));
}

/* The names of the tenant's keys, as those of an object. The vault lists by tenant and name. */
static json_t *stored_keys(const struct layout *layout, const struct operator_config *who)
{
    AUTO(rpc_close) struct rpc_client vault = RPC_CLIENT_CLOSED;
    AUTO(json_decref) json_t *names = json_object();
    AUTO(json_decref)
    json_t *after = json_pack("{s:s,s:s,s:s}", "company_id", who->company, "tenant_user_id",
                              who->tenant_user, "ref", "");
    struct error ignored;

    if (rpc_connect(&vault, layout, SERVICE_VAULTD, &ignored) < 0)
        return NULL;
    vault.timeout = SECOND;
    for (;;) {
        AUTO(json_decref) json_t *page = NULL;
        const json_t *row;
        size_t index;

        if (rpc_call(&vault, "secret.list", json_pack("{s:O}", "after", after), &page, &ignored) <
            0)
            return NULL;
        json_array_foreach(json_object_get(page, "rows"), index, row) {
            if (!is_of_tenant(row, who))
                return TAKE_PTR(names);
            json_object_set(after, "ref", json_object_get(row, "ref"));
            json_object_set_new(names, json_text_at(row, "ref"), json_true());
        }
        if (!json_is_true(json_object_get(page, "more")))
            return TAKE_PTR(names);
    }
}

json_t *missing_keys(const struct layout *layout, const struct config *config,
                     const struct operator_config *who)
{
    if (who->synthetic)
        return json_array();

    AUTO(json_decref) json_t *stored = stored_keys(layout, who);
    json_t *missing = stored ? json_array() : NULL;

    for (size_t i = 0; stored && i < config->provider_count; i++) {
        const struct provider *provider = &config->providers[i];

        if (provider->inject && operator_has_provider(who, provider) &&
            !json_object_get(stored, provider->name))
            json_array_append_new(missing, json_string(provider->name));
    }
    return missing;
}
