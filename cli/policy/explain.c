#include <ctype.h>

#include "cli/base/process.h"
#include "cli/policy/ask.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/config/rule.h"
#include "common/wire/want.h"

/* The governor's program judges the file too, so that there is one set of code that decides. */
static int ask_about_file(struct invocation *call, const json_t *params, json_t **answer)
{
    AUTO(free) char *program = process_sibling(service_program(SERVICE_GOVERNOR));
    AUTO(free) char *question = json_dumps(params, JSON_COMPACT);
    AUTO(buffer_release) struct buffer output = {0};
    AUTO(json_decref) json_t *reply = NULL;
    const char *dir = call->layout.dir;
    int r = process_run(
        (const char *[]){program, "--explain", question, dir ? "--dir" : NULL, dir, NULL}, &output);

    if (r < 0)
        return error_set(&call->error, -r, "cannot run %s: %m", program);
    reply = json_loads(buffer_string(&output), 0, NULL);
    *answer = json_incref(json_object_get(reply, "result"));
    if (*answer)
        return 0;
    if (strcmp(text_at(reply, "code"), "bad_params") == 0)
        return usage_error(call, "%s", text_at(reply, "error"));
    return error_set(&call->error, EINVAL, "%s",
                     reply ? text_at(reply, "error") : "tower-governor gave no answer");
}

static int ask(struct invocation *call, json_t *params, json_t **answer)
{
    int r;

    if (params && flag_given(call, "file"))
        return ask_about_file(call, params, answer);
    r = ask_governor(call, "policy.explain", json_incref(params), answer);
    if (r != -ECONNREFUSED)
        return r;
    log_warning("the governor is not running, so for now every request is refused. This answer is "
                "from %s alone.",
                call->layout.config);
    return ask_about_file(call, params, answer);
}

static void print_verdict(const json_t *answer, bool denied)
{
    bool held = flag_at(answer, "needs_approval");

    printf("%s%s%s",
           style_on(stdout, denied ? STYLE_BAD
                            : held ? STYLE_WARN
                                   : STYLE_GOOD),
           text_at(answer, "verdict"), style_on(stdout, STYLE_PLAIN));
    if (denied)
        printf(" (%s): %s", text_at(answer, "reason"), text_at(answer, "message"));
    else if (held)
        printf(", once a person approves%s",
               json_is_object(json_object_get(answer, "rule"))
                   ? ""
                   : ": no rule lists it, and the profile has ask: true");
    putchar('\n');
}

static void print_request(const json_t *answer)
{
    const char *path = text_at(answer, "path");

    if (strcmp(path, "connect") == 0)
        printf("  request   a connection to %s\n", endpoint_at(answer).text);
    else if (*path)
        printf("  request   %s %s on %s%s, at %s\n", text_at(answer, "method"),
               *text_at(answer, "target") ? text_at(answer, "target") : "/",
               *text_at(answer, "provider") ? "provider " : "the region API",
               text_at(answer, "provider"), endpoint_at(answer).text);
}

static void print_rule(const struct invocation *call, const json_t *rule)
{
    if (!json_is_object(rule))
        return;
    printf("  rule      %s %s, ", text_at(rule, "effect"), text_at(rule, "subject"));
    if (*text_at(rule, "grant"))
        printf("by grant %s (expires: %s)\n", text_at(rule, "grant"),
               time_at(rule, "expires").text);
    else
        printf("at %s:%lld\n", call->layout.config, json_number_at(rule, "line"));
}

static void print_answer(const struct invocation *call, const json_t *answer, bool denied)
{
    print_verdict(answer, denied);
    print_request(answer);
    printf("  operator  %s (profile %s, environment %s)\n", text_at(answer, "operator"),
           text_at(answer, "agent_profile"), text_at(answer, "environment"));
    print_rule(call, json_object_get(answer, "rule"));
    if (!denied && strcmp(text_at(answer, "path"), "connect") == 0)
        printf("  terms     %s addresses; %s\n",
               flag_at(answer, "private") ? "public or private" : "only public",
               flag_at(answer, "tls") ? "a tunnel must carry TLS" : "any protocol");
}

static const char *const want_flags[WANT_KINDS] = {
    [WANT_MODEL] = "model",     [WANT_SERVER_TOOL] = "server-tool", [WANT_FETCH] = "fetch",
    [WANT_TOOL] = "tool",       [WANT_MCP_METHOD] = "mcp-method",   [WANT_BRANCH] = "branch",
    [WANT_DELETION] = "delete",
};

/* As the gateway would find it in a body. */
static int spell_want(struct invocation *call, enum want_kind kind, const char *text,
                      struct buffer *out)
{
    AUTO(free) char *ref = ref_of_branch(text);
    struct url url;

    if (kind == WANT_FETCH && url_parse(slice_of(text), &url, &call->error) < 0)
        return usage_error(call, "--fetch takes a URL, such as https://example.org/a.png.");
    buffer_printf(out, "%s%s", buffer_len(out) ? "," : "",
                  kind == WANT_FETCH ? host_port_format(url.host.name, url.port).text
                  : kind == WANT_BRANCH || kind == WANT_DELETION ? ref
                                                                 : text);
    return 0;
}

static int gather_wants(struct invocation *call, json_t *wants)
{
    for (enum want_kind kind = WANT_MODEL; kind < WANT_KINDS; kind++) {
        AUTO(buffer_release) struct buffer names = {0};
        const char *text;

        for (size_t i = 0; want_flags[kind] && (text = flag_value_at(call, want_flags[kind], i));
             i++) {
            int r = spell_want(call, kind, text, &names);

            if (r != 0)
                return r;
        }
        if (buffer_len(&names))
            json_object_set_new(wants, want_field(kind), text_to_json(buffer_slice(&names)));
    }
    return 0;
}

static int run_explain(struct invocation *call)
{
    AUTO(json_decref) json_t *wants = json_object(), *params = NULL, *answer = NULL;
    int r = gather_wants(call, wants);
    AUTO(free)
    char *method = xstrdup(flag_value(call, "method") ?: json_object_size(wants) ? "POST" : "GET");
    bool denied;

    if (r != 0)
        return r;
    for (char *letter = method; *letter; letter++)
        *letter = (char)toupper((uint8_t)*letter);
    params = json_pack("{s:s*,s:s,s:s}", "operator", flag_value(call, "operator"), "target",
                       call->args[0], "method", method);
    json_object_update(params, wants);
    r = ask(call, params, &answer);
    if (r < 0)
        return r;

    denied = strcmp(text_at(answer, "verdict"), "deny") == 0;
    if (flag_given(call, "json"))
        print_json(answer);
    else
        print_answer(call, answer, denied);
    return denied ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(explain) = {
    .name = "explain",
    .group = GROUP_POLICY,
    .args = "URL|HOST[:PORT]",
    .min_args = 1,
    .max_args = 1,
    .unprivileged = true,
    .summary = "Show the verdict that a request would get, and its rule",
    .details = "Exits 0 if it is allowed and 1 if it is denied. Nothing is sent, resolved, counted "
               "or logged. A provider call is given by the provider's own URL, or as "
               "/proxy/NAME/PATH. The flags from --model on say what its body asks for.",
    .example = "tower explain --operator default --method POST /proxy/anthropic/v1/messages",
    .flags =
        (const struct flag[]){
            {.name = "operator", .value = "NAME", .help = "Who asks (default: as for `run`)"},
            {.name = "method",
             .value = "METHOD",
             .help = "The HTTP method (default GET, or POST with a body)"},
            {.name = "file", .help = "Judge by tower.yaml as saved, without grants or budgets"},
            {"model", "NAME", "The model that it calls", .repeats = true},
            {"server-tool", "NAME", "A tool that the provider would run", .repeats = true},
            {"fetch", "URL", "A URL that the provider would fetch", .repeats = true},
            {"tool", "NAME", "The MCP tool that it calls", .repeats = true},
            {"mcp-method", "NAME", "Another MCP method, such as resources/read", .repeats = true},
            {"branch", "NAME", "A branch or ref that it pushes to", .repeats = true},
            {"delete", "NAME", "A branch or ref that it deletes", .repeats = true},
            JSON_FLAG,
            {0},
        },
    .run = run_explain,
};
