/* tower vault status, and tower secret list */
#include "cli/base/output.h"
#include "cli/vault/client.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/config/config.h"

static void print_field(const char *label, enum style style, const char *format, ...)
    PRINTF_LIKE(3);

static void print_field(const char *label, enum style style, const char *format, ...)
{
    AUTO(buffer_release) struct buffer shown = {0};
    va_list args;

    va_start(args, format);
    AUTO(free) char *text = xvasprintf(format, args);
    va_end(args);
    text_escape(&shown, slice_of(text));
    printf("%-10s%s%s%s\n", label, style_on(stdout, style), buffer_string(&shown),
           style_on(stdout, STYLE_PLAIN));
}

static void print_root(const json_t *root)
{
    const json_t *source = json_object_get(root, "source");

    print_field("Root key", STYLE_PLAIN, "%.16s, made %.10s", json_text_at(root, "id"),
                json_text_at(root, "created"));
    if (json_text_at(source, "path"))
        print_field("Kept in", STYLE_WARN, "the file %s, for development only",
                    json_text_at(source, "path"));
    else
        print_field("Kept in", STYLE_PLAIN, "the TPM at %s, against PCR %s%s",
                    json_text_at(source, "tcti"), json_text_at(source, "pcrs"),
                    flag_at(source, "signed") ? " and a signed PCR 11" : "");
    if (flag_at(root, "rotation_unfinished"))
        print_field("Note", STYLE_WARN, "a rotation was cut short; run `tower vault rotate` again");
}

static void print_status(const json_t *status, bool sealed)
{
    print_field("State", sealed ? STYLE_BAD : STYLE_GOOD, "%s%s", json_text_at(status, "status"),
                flag_at(status, "running") ? "" : " (vaultd is not running)");
    if (sealed)
        print_field("Cause", STYLE_PLAIN, "%s", json_text_at(status, "message"));
    if (slice_equal(slice_of(json_text_at(status, "cause")), SLICE("no_tpm")))
        print_field("Remedy", STYLE_PLAIN,
                    "bring the TPM back and restart vaultd, or run `tower vault recover`");
    if (json_object_get(status, "root"))
        print_root(json_object_get(status, "root"));
    print_field("Secrets", STYLE_PLAIN, "%lld", json_number_at(status, "entries"));
}

static int run_status(struct invocation *call)
{
    AUTO(vault_close) struct vault_client client = VAULT_CLIENT_CLOSED;
    AUTO(json_decref) json_t *status = NULL;
    int r = vault_connect(&client, call, false);

    if (r >= 0)
        r = vault_call(&client, "status", NULL, &status);
    if (r < 0)
        return r;

    bool sealed = json_object_get(status, "cause") != NULL;
    json_object_set_new(status, "running", json_boolean(!client.private_pid));
    if (flag_given(call, "json"))
        print_json(status);
    else
        print_status(status, sealed);
    return sealed ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(vault_status) = {
    .name = "vault status",
    .group = GROUP_KEYS,
    .summary = "Say where the root key is kept, and why the vault is sealed if it is",
    .details = "Exits 1 while the vault is sealed.",
    .example = "sudo tower vault status",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = run_status,
};

/* {"COMPANY|USER": [operator names]} */
static json_t *operators_by_tenant(const struct config *config)
{
    json_t *tenants = json_object();

    for (size_t i = 0; i < config->operator_count; i++) {
        const struct operator_config *each = &config->operators[i];
        AUTO(free) char *tenant = xasprintf("%s|%s", each->company, each->tenant_user);

        if (!json_object_get(tenants, tenant))
            json_object_set_new(tenants, tenant, json_array());
        json_array_append_new(json_object_get(tenants, tenant), json_string(each->name));
    }
    return tenants;
}

/* vaultd knows whether a secret opens; the configuration says whether anything can use it. */
static void relate(json_t *row, const struct config *config, const json_t *tenants)
{
    AUTO(free)
    char *tenant =
        xasprintf("%s|%s", json_text_at(row, "company_id"), json_text_at(row, "tenant_user_id"));
    json_t *operators = json_object_get(tenants, tenant);
    const struct provider *provider = config_provider(config, slice_of(json_text_at(row, "ref")));

    json_object_set_new(row, "operators", operators ? json_incref(operators) : json_array());
    if (!slice_equal(slice_of(json_text_at(row, "state")), SLICE("ok")))
        return;
    if (!provider || !operators)
        json_object_set_new(row, "state", json_string("unused"));
    else if (!json_equal(provider->destination, json_object_get(row, "destination")))
        json_object_set_new(row, "state", json_string("provider_changed"));
}

static void add_row(struct table *table, const json_t *row)
{
    AUTO(buffer_release) struct buffer names = {0};
    const char *url = json_text_at(json_object_get(row, "destination"), "url");
    const char *state = json_text_at(row, "state");
    const json_t *name;
    size_t index;

    json_array_foreach(json_object_get(row, "operators"), index, name)
        buffer_printf(&names, "%s%s", index ? "," : "", json_string_value(name));
    table_cell(table, STYLE_PLAIN, "%s", json_text_at(row, "ref"));
    table_cell(table, STYLE_PLAIN, "%s/%s", json_text_at(row, "company_id"),
               json_text_at(row, "tenant_user_id"));
    table_cell(table, STYLE_PLAIN, "%s", buffer_len(&names) ? buffer_string(&names) : "-");
    table_cell(table, STYLE_PLAIN, "%s", url ? url : "-");
    table_cell(table, STYLE_DIM, "%.19sZ", json_text_at(row, "updated"));
    table_cell(table, slice_equal(slice_of(state), SLICE("ok")) ? STYLE_GOOD : STYLE_WARN, "%s",
               state);
}

static void print_rows(const json_t *rows)
{
    AUTO(table_free)
    struct table *table =
        table_new("PROVIDER", "TENANT", "OPERATORS", "BOUND TO", "STORED", "STATE", NULL);

    for (size_t i = 0; i < json_array_size(rows); i++)
        add_row(table, json_array_get(rows, i));
    table_print(table, stdout);
}

static int run_list(struct invocation *call)
{
    AUTO(vault_close) struct vault_client client = VAULT_CLIENT_CLOSED;
    AUTO(config_free) struct config *config = NULL;
    AUTO(json_decref) json_t *rows = NULL;
    int r = config_load(call->layout.config, &config, &call->error);

    if (r >= 0)
        r = vault_connect(&client, call, false);
    if (r >= 0)
        r = vault_fetch_rows(&client, "secret.list", &rows);
    if (r < 0)
        return r;
    vault_close(&client); /* The output may wait in a pager. */

    AUTO(json_decref) json_t *tenants = operators_by_tenant(config);
    for (size_t i = 0; i < json_array_size(rows); i++)
        relate(json_array_get(rows, i), config, tenants);

    if (flag_given(call, "json"))
        print_json(rows);
    else if (json_array_size(rows))
        print_rows(rows);
    else
        puts("No secret is stored. Add one with `tower secret set PROVIDER --operator NAME`.");
    return 0;
}

COMMAND(secret_list) = {
    .name = "secret list",
    .group = GROUP_KEYS,
    .summary = "List the stored credentials, without their values",
    .details = "STATE is ok; provider_changed (see `tower secret bind`); unused (its provider or "
               "operator is gone); damaged; or sealed (see `tower vault status`).",
    .example = "sudo tower secret list",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = run_list,
};
