#include "cli/policy/ask.h"
#include "common/wire/token_id.h"

static int run_create(struct invocation *call)
{
    AUTO(json_decref) json_t *made = NULL;
    json_t *ttl;
    int r = flag_lifetime(call, "ttl", &ttl);

    if (r >= 0)
        r = tell_governor(call, "token.create",
                          json_pack("{s:s,s:o*}", "operator", call->args[0], "ttl_seconds", ttl),
                          &made);
    if (r < 0)
        return r;
    if (flag_given(call, "json")) {
        print_json(made);
        return 0;
    }
    puts(text_at(made, "token"));
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "Token %s is shown this once. Expires: %s.\n", text_at(made, "id"),
                time_at(made, "expires").text);
    return 0;
}

COMMAND(token_create) = {
    .name = "token create",
    .group = GROUP_POLICY,
    .args = "OPERATOR",
    .min_args = 1,
    .max_args = 1,
    .summary = "Make a runtime token for an operator",
    .details = "The token alone goes to standard output. Only its hash is stored, so it cannot be "
               "shown again. `tower run` makes its own.",
    .example = "sudo tower token create default --ttl 8h",
    .flags =
        (const struct flag[]){
            {.name = "ttl", .value = "TIME", .help = "How long it works, or never (default 30d)"},
            JSON_FLAG,
            {0},
        },
    .run = run_create,
};

static int fetch_all(struct invocation *call, json_t *tokens)
{
    AUTO(json_decref) json_t *from = NULL;

    do {
        AUTO(json_decref) json_t *page = NULL;
        int r = ask_governor(call, "token.list",
                             json_pack("{s:s*,s:b,s:o*}", "operator", flag_value(call, "operator"),
                                       "all", flag_given(call, "all"), "from", TAKE_PTR(from)),
                             &page);

        if (r < 0)
            return r;
        json_array_extend(tokens, json_object_get(page, "tokens"));
        from = json_incref(json_object_get(page, "next"));
    } while (json_is_string(from));
    return 0;
}

static int run_list(struct invocation *call)
{
    AUTO(json_decref) json_t *tokens = json_array();
    AUTO(table_free) struct table *table = NULL;
    json_t *token;
    size_t i;
    int r = fetch_all(call, tokens);

    if (r < 0 || print_unless_table(call, tokens, "No tokens. `tower token create` makes one."))
        return r;
    table = table_new("ID", "OPERATOR", "STATE", "CREATED", "EXPIRES", "SANDBOX", NULL);
    json_array_foreach(tokens, i, token) {
        const char *state = text_at(token, "state");

        table_cell(table, STYLE_PLAIN, "%s", text_at(token, "id"));
        table_cell(table, STYLE_PLAIN, "%s", text_at(token, "operator"));
        table_cell(table, strcmp(state, "live") == 0 ? STYLE_GOOD : STYLE_DIM, "%s", state);
        table_cell(table, STYLE_PLAIN, "%s", time_at(token, "created").text);
        table_cell(table, STYLE_PLAIN, "%s", time_at(token, "expires").text);
        table_cell(table, STYLE_PLAIN, "%s", text_at(token, "sandbox"));
    }
    table_print(table, stdout);
    return 0;
}

COMMAND(token_list) = {
    .name = "token list",
    .group = GROUP_POLICY,
    .unprivileged = true,
    .summary = "List runtime tokens, by id",
    .example = "tower token list --operator default",
    .flags =
        (const struct flag[]){
            OPERATOR_FILTER_FLAG,
            {.name = "all", .help = "Also those that expired or were revoked in the last day"},
            JSON_FLAG,
            {0},
        },
    .run = run_list,
};

static int run_revoke(struct invocation *call)
{
    const char *id = call->args[0], *operator_name = flag_value(call, "operator");
    AUTO(json_decref) json_t *result = NULL;
    struct token_id derived;
    json_int_t count;
    int r;

    if (!id == !operator_name)
        return usage_error(call, "give either a token's ID or --operator NAME.");
    if (slice_starts_with(slice_of(id), SLICE(TOKEN_PREFIX))) {
        derived = token_id_of(token_hash_of(slice_of(id)).bytes);
        id = derived.text;
    }
    r = tell_governor(call, "token.revoke",
                      json_pack("{s:s*,s:s*}", "id", id, "operator", operator_name), &result);
    if (r < 0)
        return r;

    count = json_number_at(result, "revoked");
    if (count)
        printf("Revoked %lld token%s.\n", count, count == 1 ? "" : "s");
    else
        puts(id ? "That token had already ended." : "The operator has no live token.");
    return 0;
}

COMMAND(token_revoke) = {
    .name = "token revoke",
    .group = GROUP_POLICY,
    .args = "[ID]",
    .max_args = 1,
    .unprivileged = true,
    .summary = "Revoke a token, or all of an operator's",
    .details = "Its streams and tunnels close within a second, on every host. A token that has "
               "leaked may be given in place of its id.",
    .example = "tower token revoke --operator default",
    .flags =
        (const struct flag[]){
            {.name = "operator", .value = "NAME", .help = "Revoke every token of this operator"},
            {0},
        },
    .run = run_revoke,
};
