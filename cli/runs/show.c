#include "cli/audit/source.h"
#include "cli/base/advice.h"
#include "cli/policy/ask.h"
#include "cli/runs/summary.h"

static void print_fact(const char *name, const char *text)
{
    AUTO(buffer_release) struct buffer safe = {0};

    text_escape(&safe, slice_of(text));
    if (*text)
        printf("%-10s%s\n", name, buffer_string(&safe));
}

static void print_facts(const json_t *report)
{
    const json_t *exit = json_object_get(report, "exit");

    print_fact("run", text_at(report, "sandbox"));
    print_fact("program", text_at(report, "program"));
    print_fact("folder", text_at(report, "workdir"));
    print_fact("home", text_at(report, "home"));
    print_fact("user", text_at(report, "user"));
    print_fact("operator", text_at(report, "operator"));
    print_fact("started", *text_at(report, "started")
                              ? time_at(report, "started").text
                              : "before the log's oldest row of it, so some may be missing below");
    if (*text_at(report, "ended"))
        print_fact("ended", time_at(report, "ended").text);
    else if (*text_at(report, "started"))
        print_fact("ended", "not yet: it is running");
    if (exit)
        printf("%-10s%lld\n", "exit", json_integer_value(exit));
    print_fact("why", text_at(report, "why"));
    printf("%-10s%lld in, %lld out", "tokens", json_number_at(report, "input_tokens"),
           json_number_at(report, "output_tokens"));
    if (json_number_at(report, "cache_read_tokens"))
        printf(", %lld from the cache", json_number_at(report, "cache_read_tokens"));
    putchar('\n');
}

static void print_hosts(const json_t *hosts)
{
    static const char *const figures[] = {"count", "failed", "input_tokens", "output_tokens"};
    AUTO(table_free)
    struct table *table =
        table_new("HOST", "PROVIDER", "REQUESTS", "FAILED", "TOKENS IN", "TOKENS OUT", NULL);

    if (json_array_size(hosts) == 0)
        return;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);

        table_cell(table, STYLE_PLAIN, "%s%s", endpoint_at(host).text,
                   strcmp(text_at(host, "verdict"), "synthetic") ? "" : " (synthetic)");
        table_cell(table, STYLE_PLAIN, "%s", json_text_at(host, "provider") ?: "-");
        for (size_t figure = 0; figure < ARRAY_LEN(figures); figure++)
            table_cell(table, STYLE_PLAIN, "%lld", json_number_at(host, figures[figure]));
    }
    putchar('\n');
    table_print(table, stdout);
}

static int print_report(struct invocation *call, const json_t *report)
{
    AUTO(config_free) struct config *config = NULL;
    AUTO(buffer_release) struct buffer command = {0};
    int r = config_load_applied(&call->layout, &config, &call->error);

    if (r < 0)
        return r;
    print_facts(report);
    print_hosts(json_object_get(report, "hosts"));
    summary_print_findings(
        stdout, report,
        &(struct summary_context){&call->layout,
                                  config_operator(config, slice_of(text_at(report, "operator"))),
                                  call->args[0], config});
    ADVISE(&command, &call->layout, config, NEEDS_NOTHING, "log", "--sandbox", call->args[0]);
    if (json_number_at(report, "unlisted"))
        printf("\n%lld more did not fit these lists. See: %s\n", json_number_at(report, "unlisted"),
               buffer_string(&command));
    return 0;
}

static int run_show(struct invocation *call)
{
    AUTO(log_source_close) struct log_source source = LOG_SOURCE_CLOSED;
    AUTO(json_decref) json_t *report = NULL;

    if (!*call->args[0])
        return usage_error(call, "the ID is empty. `tower ps --all` lists them.");

    int r = log_source_call(&source, &call->layout, "run.show",
                            json_pack("{s:o}", "sandbox", text_to_json(slice_of(call->args[0]))),
                            &report, &call->error);
    if (r < 0)
        return r;
    if (!flag_given(call, "json"))
        return print_report(call, report);
    print_json(report);
    return 0;
}

COMMAND(show) = {
    .name = "show",
    .group = GROUP_RUN,
    .args = "ID",
    .min_args = 1,
    .max_args = 1,
    .unprivileged = true,
    .summary = "Show what a run did: its hosts, refusals, drops and tokens",
    .details = "The run may be under way or long over, since this is read from the audit log. "
               "`tower ps --all` lists the IDs.",
    .example = "tower show 5d0c7e21a9b3",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = run_show,
};
