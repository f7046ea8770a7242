/* The governor has escaped every text that a runtime chose, so each can be printed as it is. */
#include "cli/policy/ask.h"
#include "common/wire/want.h"

#define GLIMPSE_LINES 4
#define GLIMPSE_BYTES 400

static void print_request(const json_t *approval)
{
    const char *query = text_at(approval, "query"), *method = text_at(approval, "method");

    if (*text_at(approval, "provider"))
        printf("%s /proxy/%s", method, text_at(approval, "provider"));
    else
        printf("%s %s", *method ? method : "connect to", endpoint_at(approval).text);
    printf("%s%s%s", text_at(approval, "target"), *query ? "?" : "", query);
}

/* The first few lines, ending between two characters. */
static struct slice glimpse_of(struct slice preview)
{
    size_t len = 0, lines = 0;

    while (len < preview.len && (len < GLIMPSE_BYTES || (preview.ptr[len] & 0xc0) == 0x80) &&
           (preview.ptr[len] != '\n' || ++lines < GLIMPSE_LINES))
        len++;
    return slice_head(preview, len);
}

/* Behind a bar, so that no body can pass for another entry. */
static void print_quoted(struct slice text)
{
    struct slice line;

    while (text.len) {
        slice_cut(text, '\n', &line, &text);
        printf("  | %.*s\n", SLICE_ARG(line));
    }
}

static void print_body(const json_t *approval, bool whole)
{
    struct slice preview = slice_of(text_at(approval, "preview"));
    struct slice shown = whole ? preview : glimpse_of(preview);
    struct slice rest = slice_skip(preview, shown.len);
    json_int_t unseen =
        json_number_at(approval, "body_bytes") - json_number_at(approval, "preview_bytes");

    printf("  body: %lld bytes, SHA-256 %s\n", json_number_at(approval, "body_bytes"),
           text_at(approval, "body_sha256"));
    print_quoted(shown);
    if (rest.len && !slice_equal(rest, SLICE("\n")))
        printf("  There is more. See: tower approvals %s\n", text_at(approval, "id"));
    else if (unseen)
        printf("  %s%lld more bytes will be sent that cannot be shown.%s\n",
               style_on(stdout, STYLE_WARN), unseen, style_on(stdout, STYLE_PLAIN));
}

static void print_wants(const json_t *approval)
{
    for (enum want_kind kind = WANT_MODEL; kind < WANT_KINDS; kind++)
        if (*text_at(approval, want_field(kind)))
            printf("  %s %s\n", want_field(kind), text_at(approval, want_field(kind)));
}

static void print_question(const json_t *question)
{
    printf("  No rule lists this host%s%s.",
           flag_at(question, "private") ? ", which is private" : "",
           flag_at(question, "tls") ? "" : ". Any protocol may pass");
    if (*text_at(question, "comm"))
        printf(" It is for %s.", text_at(question, "comm"));
    if (json_number_at(question, "connections") > 1)
        printf(" %lld connections wait.", json_number_at(question, "connections"));
    printf("\n  Once: tower approve %1$s   For a time: tower approve %1$s --for 1h   Never: tower "
           "deny %1$s\n",
           text_at(question, "id"));
}

static void print_approval(const json_t *approval, bool whole)
{
    printf("%s%s  ", style_on(stdout, STYLE_BOLD), text_at(approval, "id"));
    print_request(approval);
    printf("%s\n  operator %s, to %s, denied at %s unless approved\n",
           style_on(stdout, STYLE_PLAIN), text_at(approval, "operator"), endpoint_at(approval).text,
           time_at(approval, "expires").text);
    print_wants(approval);
    if (flag_at(approval, "ask"))
        print_question(approval);
    else if (!json_object_get(approval, "preview"))
        printf("  Its query and body can be seen only on %s, which holds it.\n",
               text_at(approval, "node"));
    else if (json_number_at(approval, "body_bytes"))
        print_body(approval, whole);
}

static int run_approvals(struct invocation *call)
{
    AUTO(json_decref) json_t *result = NULL;
    json_t *approvals, *approval;
    size_t i;
    int r = ask_governor(call, "approval.list", json_pack("{s:s*}", "id", call->args[0]), &result);

    approvals = json_object_get(result, "approvals");
    if (r < 0 || print_unless_table(call, approvals, "No request is waiting."))
        return r;
    json_array_foreach(approvals, i, approval) {
        if (i > 0)
            putchar('\n');
        print_approval(approval, call->args[0]);
    }
    return 0;
}

COMMAND(approvals) = {
    .name = "approvals",
    .group = GROUP_POLICY,
    .args = "[ID]",
    .max_args = 1,
    .unprivileged = true,
    .summary = "List the requests that wait for a person",
    .details = "Each comes with the start of its body. With an ID, up to 16 KiB of it are shown. "
               "`tower approve ID` or `tower deny ID` decides.",
    .example = "tower approvals",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = run_approvals,
};

static int decide(struct invocation *call, const char *method, json_t *ttl, const char *done)
{
    AUTO(json_decref) json_t *approval = NULL;
    int r = tell_governor(
        call, method, json_pack("{s:s,s:o*}", "id", call->args[0], "ttl_seconds", ttl), &approval);

    if (r < 0)
        return r;
    printf("%s for operator %s: ", done, text_at(approval, "operator"));
    print_request(approval);
    putchar('\n');

    const json_t *grant = json_object_get(approval, "grant");

    if (grant)
        printf("It is granted until %s, as grant %s.\n",
               *text_at(grant, "expires") ? time_at(grant, "expires").text : "further notice",
               text_at(grant, "id"));
    return 0;
}

static int run_approve(struct invocation *call)
{
    json_t *ttl;
    int r = flag_lifetime(call, "for", &ttl);

    return r < 0 ? r : decide(call, "approval.approve", ttl, "Approved");
}

COMMAND(approve) = {
    .name = "approve",
    .group = GROUP_POLICY,
    .args = "ID",
    .min_args = 1,
    .max_args = 1,
    .unprivileged = true,
    .summary = "Let a waiting request go",
    .details = "It covers that one request, with the body that `tower approvals` shows. For a host "
               "that `ask` held, it covers the connections that wait.",
    .example = "tower approve 9b1d4e07",
    .flags = (const struct flag[]){{.name = "for",
                                    .value = "TIME",
                                    .help = "For a host that `ask` held: also grant it"},
                                   {0}},
    .run = run_approve,
};

static int run_deny(struct invocation *call)
{
    return decide(call, "approval.deny", NULL, "Denied");
}

COMMAND(deny) = {
    .name = "deny",
    .group = GROUP_POLICY,
    .args = "ID",
    .min_args = 1,
    .max_args = 1,
    .unprivileged = true,
    .summary = "Refuse a waiting request",
    .details = "Its client gets 403 approval_denied. A host that `ask` held is not asked about "
               "again for that run or token; `tower allow` still opens it.",
    .example = "tower deny 9b1d4e07",
    .run = run_deny,
};
