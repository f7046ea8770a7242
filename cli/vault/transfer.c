/* tower secret export and import: wrapped rows, one JSON object a line. */
#include "cli/base/admin.h"
#include "cli/base/output.h"
#include "cli/vault/client.h"
#include "common/base/cursor.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/config/config.h"
#include "common/files/file.h"
#include "common/keys/crypto.h"

#define MAX_INPUT ((size_t)256 << 20)
#define PROGRESS_ROWS 1000

static int run_export(struct invocation *call)
{
    AUTO(vault_close) struct vault_client client = VAULT_CLIENT_CLOSED;
    AUTO(json_decref) json_t *rows = NULL;
    AUTO(buffer_release) struct buffer text = {0};
    const char *path = flag_value(call, "file");
    int r = vault_connect(&client, call, false);

    if (r >= 0)
        r = vault_fetch_rows(&client, "secret.export", &rows);
    if (r < 0)
        return r;
    admin_deliver_from_vault(&call->layout, &client.rpc);
    vault_close(&client);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_append(&text, json_array_get(rows, i));
        buffer_append(&text, SLICE("\n"));
    }
    r = path ? file_create(path, buffer_slice(&text), 0600)
             : file_write_all(STDOUT_FILENO, buffer_slice(&text));
    return r < 0 ? error_set(&call->error, -r, "cannot write %s: %m", path ? path : "the rows") : 0;
}

COMMAND(secret_export) = {
    .name = "secret export",
    .group = GROUP_KEYS,
    .summary = "Print the stored credentials as wrapped rows",
    .details = "One JSON object a line, with no plaintext. Only a vault with the same root key can "
               "import them.",
    .example = "sudo tower secret export > secrets.jsonl",
    .flags =
        (const struct flag[]){
            {.name = "file", .value = "FILE", .help = "Write to this new file instead"},
            {0},
        },
    .run = run_export,
};

struct import_file {
    struct invocation *call;
    const struct config *config;
    struct vault_client client;
    const char *source;
    json_t *rows;
    json_t *seen; /* The rows' names, as keys. */
};

static void auto_import_release(struct import_file *import)
{
    vault_close(&import->client);
    json_decref(import->rows);
    json_decref(import->seen);
}

static size_t line_at(struct slice text, const char *place)
{
    size_t line = 1;

    for (const char *c = text.ptr; c < place; c++)
        line += *c == '\n';
    return line;
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* Any run of objects, or of lists of them, so that rows also come back from jq or a database. */
static int parse_rows(struct import_file *import, struct slice text)
{
    struct cursor cursor = cursor_of(text);

    cursor_accept(&cursor, SLICE("\xef\xbb\xbf"));
    while (cursor_span(&cursor, is_blank), cursor.rest.len) {
        json_error_t problem;
        AUTO(json_decref)
        json_t *value = json_loadb(cursor.rest.ptr, cursor.rest.len,
                                   JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK, &problem);

        /* Jansson's own message quotes the input, which could be a key given by mistake. */
        if (!value)
            return error_set(&import->call->error, EINVAL,
                             "%s:%zu: this is not JSON in UTF-8, or it repeats a key. Give rows as "
                             "`tower secret export` prints them.",
                             import->source, line_at(text, cursor.rest.ptr + problem.position));
        if (json_array_extend(import->rows, value) < 0)
            json_array_append(import->rows, value);
        cursor_take(&cursor, problem.position);
    }
    if (json_array_size(import->rows) == 0)
        return error_set(&import->call->error, ENODATA, "%s holds no rows", import->source);
    return 0;
}

static int read_rows(struct import_file *import)
{
    struct invocation *call = import->call;
    const char *path = flag_given(call, "file") ? flag_value(call, "file") : call->args[0];
    bool piped = !path || strcmp(path, "-") == 0;
    AUTO(buffer_release) struct buffer text = {0};

    if (call->arg_count && flag_given(call, "file"))
        return usage_error(call, "Name the file once.");
    if (piped && isatty(STDIN_FILENO))
        return usage_error(call, "Name a file of rows, or pipe them in.");

    import->source = piped ? "standard input" : path;
    int r =
        piped ? file_read_fd(STDIN_FILENO, MAX_INPUT, &text) : file_read(path, MAX_INPUT, &text);
    if (r < 0)
        return error_set(&call->error, -r, "cannot read %s: %m", import->source);
    return parse_rows(import, buffer_slice(&text));
}

/* A row from elsewhere has no binding, and is bound to its provider as configured here. */
static int choose_destination(struct import_file *import, json_t *row, const char *ref)
{
    const struct provider *provider = config_provider(import->config, slice_of(ref));

    if (json_object_get(row, "binding")) {
        if (provider && !json_equal(provider->destination, json_object_get(row, "destination")))
            log_warning("a secret for %s is bound to another destination than the provider has "
                        "here; see `tower secret list` and `tower secret bind`",
                        ref);
        return 0;
    }

    int r = config_require_provider(import->config, ref, &provider, &import->call->error);
    if (r < 0)
        return r;
    if (!provider->inject)
        return error_set(&import->call->error, EINVAL,
                         "the provider %s takes no credential; give it an `inject` first", ref);
    json_object_set(row, "destination", provider->destination);
    return 0;
}

static int stage_row(struct import_file *import, json_t *row)
{
    const char *company, *user, *ref;
    struct error *error = &import->call->error;

    if (json_unpack(row, "{ss,ss,ss}", "company_id", &company, "tenant_user_id", &user, "ref",
                    &ref) < 0)
        return error_set(error, EINVAL,
                         "a row needs company_id, tenant_user_id, ref, wrapped_dek and "
                         "wrapped_value, each a string");

    AUTO(free) char *name = xasprintf("%s|%s|%s", company, user, ref);
    if (json_object_get(import->seen, name))
        return error_set(error, EEXIST, "an earlier row is also for %s (%s/%s); keep one of them",
                         ref, company, user);
    json_object_set_new(import->seen, name, json_true());

    return choose_destination(import, row, ref)
               ?: vault_call(&import->client, "secret.import",
                             json_pack("{s[O],sb,sb}", "rows", row, "more", true, "replace",
                                       flag_given(import->call, "replace")),
                             NULL);
}

static int stage_rows(struct import_file *import)
{
    size_t count = json_array_size(import->rows);

    for (size_t i = 0; i < count; i++) {
        int r = stage_row(import, json_array_get(import->rows, i));

        if (r < 0) {
            error_prefix(&import->call->error, "nothing was imported: %s, row %zu", import->source,
                         i + 1);
            return r;
        }
        if ((i + 1) % PROGRESS_ROWS == 0)
            fprintf(stderr, "Checked %zu of %zu rows.\n", i + 1, count);
    }
    return 0;
}

static int run_import(struct invocation *call)
{
    AUTO(config_free) struct config *config = NULL;
    int r = config_load(call->layout.config, &config, &call->error);
    AUTO(import_release)
    struct import_file import = {call, config,       VAULT_CLIENT_CLOSED,
                                 NULL, json_array(), json_object()};

    if (r >= 0)
        r = read_rows(&import);
    if (r >= 0)
        r = vault_connect(&import.client, call, false);
    if (r >= 0)
        r = stage_rows(&import);
    if (r >= 0)
        r = vault_change(&import.client, "secret.import", json_pack("{s[]}", "rows"), NULL);
    if (r < 0)
        return r;

    size_t count = json_array_size(import.rows);
    printf("Imported %zu secret%s.\n", count, count == 1 ? "" : "s");
    return 0;
}

COMMAND(secret_import) = {
    .name = "secret import",
    .group = GROUP_KEYS,
    .args = "[FILE]",
    .max_args = 1,
    .summary = "Store wrapped rows from an export or from another KMS",
    .details = "Every row is checked before any is stored, and must open under this vault's root "
               "key. A row without a binding is bound to the provider that its ref names.",
    .example = "sudo tower secret import secrets.jsonl",
    .flags =
        (const struct flag[]){
            {.name = "file", .value = "FILE", .help = "The same as the argument"},
            {.name = "replace", .help = "Overwrite stored secrets that differ"},
            {0},
        },
    .run = run_import,
};
