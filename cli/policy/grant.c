#include "cli/base/advice.h"
#include "cli/policy/ask.h"
#include "common/base/log.h"
#include "common/config/rule.h"

static void print_grant(const struct invocation *call, const json_t *grant)
{
    AUTO(buffer_release) struct buffer undo = {0};

    if (json_number_at(grant, "port") == SSH_PORT && flag_at(grant, "tls"))
        log_warning("this grant passes only TLS. For SSH, run it again with --no-tls.");
    if (*text_at(grant, "provider"))
        log_warning("%s is the host of provider %s. A tunnel to it gets no key, and passes by the "
                    "provider's rules and budget.",
                    text_at(grant, "host"), text_at(grant, "provider"));
    if (flag_given(call, "json")) {
        print_json(grant);
        return;
    }
    ADVISE(&undo, &call->layout, NULL, geteuid() == 0 ? NEEDS_ROOT : NEEDS_NOTHING, "grant",
           "revoke", text_at(grant, "id"));
    printf("Operator %s may reach %s until %s. To end that: %s\n", text_at(grant, "operator"),
           endpoint_at(grant).text,
           *text_at(grant, "expires") ? time_at(grant, "expires").text : "further notice",
           buffer_string(&undo));
}

/* In one call, so that all are granted or none. */
static int run_allow(struct invocation *call)
{
    AUTO(json_decref) json_t *hosts = json_array();
    AUTO(json_decref) json_t *result = NULL;
    json_t *ttl, *grant;
    size_t i;

    for (i = 0; i < call->arg_count; i++)
        json_array_append_new(hosts, text_to_json(slice_of(call->args[i])));

    int r = flag_lifetime(call, "for", &ttl);

    if (r >= 0)
        r = tell_governor(call, "grant.create",
                          json_pack("{s:O,s:s*,s:o*,s:b,s:b}", "hosts", hosts, "operator",
                                    flag_value(call, "operator"), "ttl_seconds", ttl, "private",
                                    flag_given(call, "private"), "tls",
                                    !flag_given(call, "no-tls")),
                          &result);
    json_array_foreach(json_object_get(result, "grants"), i, grant)
        print_grant(call, grant);
    return r;
}

COMMAND(allow) = {
    .name = "allow",
    .group = GROUP_POLICY,
    .args = "HOST[:PORT]...",
    .min_args = 1,
    .max_args = ANY_NUMBER,
    .unprivileged = true,
    .summary = "Let an operator reach hosts, at once",
    .details = "HOST is a name, *.DOMAIN, an address or a range, and the port is 443 unless given. "
               "The grant is kept in the store, so tower.yaml does not change. A deny rule wins "
               "over it. Allowing the same host and port again replaces the grant.",
    .example = "tower allow packages.example.net files.example.net --for 1h",
    .flags =
        (const struct flag[]){
            {.name = "operator",
             .value = "NAME",
             .help = "Who may reach them (default: as for `run`)"},
            {.name = "for", .value = "TIME", .help = "How long (default: until it is revoked)"},
            {.name = "private", .help = "It may be a loopback or private address"},
            {.name = "no-tls", .help = "Its tunnels need not carry TLS, as for SSH"},
            JSON_FLAG,
            {0},
        },
    .run = run_allow,
};

static int run_list(struct invocation *call)
{
    AUTO(json_decref) json_t *result = NULL;
    AUTO(table_free) struct table *table = NULL;
    json_t *grants, *grant;
    size_t i;
    int r = ask_governor(call, "grant.list",
                         json_pack("{s:s*}", "operator", flag_value(call, "operator")), &result);

    grants = json_object_get(result, "grants");
    if (r < 0 || print_unless_table(call, grants, "No grants. `tower allow` makes one."))
        return r;
    table = table_new("ID", "OPERATOR", "HOST", "PRIVATE", "TLS", "EXPIRES", "BY", NULL);
    json_array_foreach(grants, i, grant) {
        table_cell(table, STYLE_PLAIN, "%s", text_at(grant, "id"));
        table_cell(table, STYLE_PLAIN, "%s", text_at(grant, "operator"));
        table_cell(table, STYLE_PLAIN, "%s", endpoint_at(grant).text);
        table_cell(table, STYLE_PLAIN, "%s", flag_at(grant, "private") ? "yes" : "no");
        table_cell(table, STYLE_PLAIN, "%s", flag_at(grant, "tls") ? "required" : "optional");
        table_cell(table, STYLE_PLAIN, "%s", time_at(grant, "expires").text);
        table_cell(table, STYLE_PLAIN, "%s", text_at(grant, "actor"));
    }
    table_print(table, stdout);
    return 0;
}

COMMAND(grant_list) = {
    .name = "grant list",
    .group = GROUP_POLICY,
    .unprivileged = true,
    .summary = "List what `tower allow` has granted",
    .example = "tower grant list --operator default",
    .flags = (const struct flag[]){OPERATOR_FILTER_FLAG, JSON_FLAG, {0}},
    .run = run_list,
};

static int run_revoke(struct invocation *call)
{
    AUTO(json_decref) json_t *grant = NULL;
    int r = tell_governor(call, "grant.revoke", json_pack("{s:s}", "id", call->args[0]), &grant);

    if (r == 0)
        printf("Revoked the grant of %s to operator %s.\n", endpoint_at(grant).text,
               text_at(grant, "operator"));
    return r;
}

COMMAND(grant_revoke) = {
    .name = "grant revoke",
    .group = GROUP_POLICY,
    .args = "ID",
    .min_args = 1,
    .max_args = 1,
    .unprivileged = true,
    .summary = "End a grant",
    .details = "The tunnels that nothing else allows close within a second.",
    .example = "tower grant revoke 3fa85f64",
    .run = run_revoke,
};
