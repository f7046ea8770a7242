/* tower secret set, bind and rm */
#include <stdio.h>

#include "cli/vault/client.h"
#include "cli/vault/prompt.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/config/config.h"
#include "common/keys/crypto.h"

#define OPERATOR_FLAG                                                                              \
    {                                                                                              \
        .name = "operator", .value = "NAME", .required = true,                                     \
        .help = "Whose secret; operators of one company and tenant_user share it"                  \
    }

/* A secret as the command line names it. */
struct named {
    struct config *config;
    const char *ref;
    const struct provider *provider; /* Only after find_destination(). */
    const struct operator_config *owner;
};

static void auto_named_release(struct named *named)
{
    auto_config_free(&named->config);
}

static int find_owner(struct invocation *call, struct named *named)
{
    int r = config_load(call->layout.config, &named->config, &call->error);

    named->ref = call->args[0];
    if (r < 0)
        return r;
    return config_require_operator(named->config, flag_value(call, "operator"), &named->owner,
                                   &call->error);
}

static int find_destination(struct invocation *call, struct named *named)
{
    int r = find_owner(call, named);

    if (r >= 0)
        r = config_require_provider(named->config, named->ref, &named->provider, &call->error);
    if (r == 0 && !named->provider->inject)
        return error_set(&call->error, EINVAL,
                         "the provider %s takes no credential; give it an `inject` in %s first",
                         named->ref, call->layout.config);
    return r;
}

/* Takes over `value`, which may be NULL. */
static int change(struct invocation *call, const struct named *named, const char *method,
                  json_t *value, json_t **result)
{
    AUTO(vault_close) struct vault_client client = VAULT_CLIENT_CLOSED;
    AUTO(json_decref)
    json_t *params = json_pack(
        "{s{ss,ss},so,so,sO*,so*}", "ctx", "company_id", named->owner->company, "tenant_user_id",
        named->owner->tenant_user, "ref", text_to_json(slice_of(named->ref)), "operator",
        text_to_json(slice_of(named->owner->name)), "destination",
        named->provider ? named->provider->destination : NULL, "value", value);
    int r = vault_connect(&client, call, false);

    return r < 0 ? r : vault_change(&client, method, json_incref(params), result);
}

static void warn_if_not_in_force(const struct invocation *call, const struct named *named)
{
    AUTO(config_free) struct config *applied = NULL;
    struct error ignored;

    if (config_load_applied(&call->layout, &applied, &ignored) < 0)
        return;

    const struct provider *in_force = config_provider(applied, slice_of(named->ref));
    if (!in_force || !json_equal(in_force->destination, named->provider->destination))
        log_warning("the provider %s has changed since the configuration was applied; run `tower "
                    "reload`",
                    named->ref);
}

static int run_set(struct invocation *call)
{
    AUTO(named_release) struct named named = {0};
    AUTO(secret_free) struct secret *value = NULL;

    if (call->arg_count > 1)
        return usage_error(call, "A secret is never an argument, where others can read it. Use "
                                 "--file, standard input or the prompt.");
    int r = find_destination(call, &named);
    if (r < 0)
        return r;

    AUTO(free) char *what = xasprintf("Secret for %s", named.ref);
    vault_guard_process();
    r = read_key_input(flag_value(call, "file"), what, &value, &call->error);
    if (r >= 0)
        r = change(call, &named, "secret.set", bytes_to_json(secret_slice(value)), NULL);
    if (r < 0)
        return r;

    printf("Stored the secret for %s (%s/%s), bound to %s.\n", named.ref, named.owner->company,
           named.owner->tenant_user, named.provider->upstream.spelled);
    warn_if_not_in_force(call, &named);
    return 0;
}

COMMAND(secret_set) = {
    .name = "secret set",
    .group = GROUP_KEYS,
    .args = "PROVIDER",
    .min_args = 1,
    .max_args = ANY_NUMBER, /* To refuse a value without repeating it. */
    .summary = "Store a provider's credential",
    .details = "The value comes from --file, standard input or a hidden prompt; one trailing line "
               "end is dropped. It is bound to the provider's URL, trust roots and injection, and "
               "no command shows it again. The services need not be running.",
    .example = "sudo tower secret set anthropic --operator default",
    .flags =
        (const struct flag[]){
            OPERATOR_FLAG,
            {.name = "file", .value = "FILE", .help = "Read the value here; mode 0600"},
            {0},
        },
    .run = run_set,
};

static int run_bind(struct invocation *call)
{
    AUTO(named_release) struct named named = {0};
    AUTO(json_decref) json_t *result = NULL;
    AUTO(buffer_release) struct buffer before = {0};
    AUTO(buffer_release) struct buffer after = {0};
    int r = find_destination(call, &named);

    if (r >= 0)
        r = change(call, &named, "secret.bind", NULL, &result);
    if (r < 0)
        return r;

    json_append(&before, json_object_get(result, "previous"));
    json_append(&after, named.provider->destination);
    printf("Bound the secret for %s (%s/%s) again.\n  from %s\n  to   %s\n", named.ref,
           named.owner->company, named.owner->tenant_user, buffer_string(&before),
           buffer_string(&after));
    warn_if_not_in_force(call, &named);
    return 0;
}

COMMAND(secret_bind) = {
    .name = "secret bind",
    .group = GROUP_KEYS,
    .args = "PROVIDER",
    .min_args = 1,
    .max_args = 1,
    .summary = "Let a stored credential follow its edited provider",
    .details = "After a change of URL, trust roots or injection the vault refuses the old secret. "
               "This sends it to wherever the configuration now says, so read that first.",
    .example = "sudo tower secret bind anthropic --operator default",
    .flags = (const struct flag[]){OPERATOR_FLAG, {0}},
    .run = run_bind,
};

static int run_rm(struct invocation *call)
{
    AUTO(named_release) struct named named = {.ref = call->args[0]};
    struct operator_config former = {
        .company = flag_value(call, "company"),
        .tenant_user = flag_value(call, "tenant-user"),
    };
    bool by_name = flag_given(call, "operator");

    if (by_name ? former.company || former.tenant_user : !former.company || !former.tenant_user)
        return usage_error(call, "Give either --operator, or --company with --tenant-user.");

    AUTO(free)
    char *label = by_name ? NULL : xasprintf("%s/%s", former.company, former.tenant_user);
    former.name = label;
    named.owner = &former;
    int r = by_name ? find_owner(call, &named) : 0;
    if (r >= 0)
        r = change(call, &named, "secret.remove", NULL, NULL);
    if (r == 0)
        printf("Removed the secret for %s (%s/%s).\n", named.ref, named.owner->company,
               named.owner->tenant_user);
    return r;
}

COMMAND(secret_rm) = {
    .name = "secret rm",
    .group = GROUP_KEYS,
    .args = "PROVIDER",
    .min_args = 1,
    .max_args = 1,
    .summary = "Remove a stored credential",
    .example = "sudo tower secret rm anthropic --operator default",
    .flags =
        (const struct flag[]){
            {.name = "operator", .value = "NAME", .help = "Whose secret"},
            {.name = "company", .value = "ID", .help = "Instead, for an operator that is gone"},
            {.name = "tenant-user", .value = "ID", .help = "Goes with --company"},
            {0},
        },
    .run = run_rm,
};
