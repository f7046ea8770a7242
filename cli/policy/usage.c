#include "cli/policy/ask.h"

/* `names` are the fields that say what each row is of. */
static void print_calls(struct table *table, const json_t *usage, const char *const *names)
{
    static const char *const figures[] = {"requests", "input_tokens", "cache_read_tokens",
                                          "output_tokens", "estimated_tokens"};

    for (size_t row = 0; row < json_array_size(usage); row++) {
        const json_t *calls = json_array_get(usage, row);

        for (const char *const *name = names; *name; name++)
            table_cell(table, STYLE_PLAIN, "%s",
                       *text_at(calls, *name) ? text_at(calls, *name) : "-");
        for (size_t i = 0; i < ARRAY_LEN(figures); i++)
            table_cell(table, STYLE_PLAIN, "%lld", json_number_at(calls, figures[i]));
    }
    if (json_array_size(usage)) {
        table_print(table, stdout);
        putchar('\n');
    }
    table_free(table);
}

#define FIGURE_HEADINGS "REQUESTS", "INPUT", "CACHE READS", "OUTPUT", "ESTIMATED", NULL

static void add_budget(struct table *table, json_int_t used, json_int_t limit)
{
    if (limit)
        table_cell(table, used >= limit ? STYLE_BAD : STYLE_PLAIN, "%lld of %lld", used, limit);
    else if (used)
        table_cell(table, STYLE_PLAIN, "%lld, no limit", used);
    else
        table_cell(table, STYLE_DIM, "no limit");
}

static void print_budgets(const json_t *operators)
{
    AUTO(table_free)
    struct table *table = table_new("OPERATOR", "TOKENS TODAY", "REQUESTS, LAST MINUTE", NULL);

    for (size_t i = 0; i < json_array_size(operators); i++) {
        const json_t *who = json_array_get(operators, i);

        table_cell(table, STYLE_PLAIN, "%s", text_at(who, "operator"));
        add_budget(table, json_number_at(who, "tokens_today"),
                   json_number_at(who, "tokens_per_day"));
        add_budget(table, json_number_at(who, "requests_last_minute"),
                   json_number_at(who, "requests_per_minute"));
    }
    table_print(table, stdout);
}

static int run_usage(struct invocation *call)
{
    const char *days_text = flag_value(call, "days") ?: "1";
    AUTO(json_decref) json_t *result = NULL;
    uint64_t days;
    int r;

    if (text_parse_uint(slice_of(days_text), INT32_MAX, &days) < 0)
        return usage_error(call, "--days takes a number, such as 7.");
    r = ask_governor(
        call, "usage.list",
        json_pack("{s:s*,s:i}", "operator", flag_value(call, "operator"), "days", (int)days),
        &result);
    if (r < 0)
        return r;
    if (flag_given(call, "json")) {
        print_json(result);
        return 0;
    }
    if (json_array_size(json_object_get(result, "usage")) == 0)
        puts("No provider was called.\n");
    print_calls(table_new("DAY", "OPERATOR", "PROVIDER", "MODEL", FIGURE_HEADINGS),
                json_object_get(result, "by_model"),
                (const char *[]){"day", "operator", "provider", "model", NULL});
    print_calls(table_new("DAY", "OPERATOR", "RUN", FIGURE_HEADINGS),
                json_object_get(result, "by_run"),
                (const char *[]){"day", "operator", "run", NULL});
    print_budgets(json_object_get(result, "operators"));
    return 0;
}

COMMAND(usage) = {
    .name = "usage",
    .group = GROUP_OBSERVE,
    .unprivileged = true,
    .summary = "Show calls and LLM tokens by operator, provider, model and run",
    .details = "Days are in UTC. ESTIMATED is what was charged for replies that reported no usage "
               "or were cut short. Runs are listed for 7 days. The last table sets each operator "
               "against its "
               "limits, where a cache read weighs a tenth.",
    .example = "tower usage --days 7",
    .flags =
        (const struct flag[]){
            OPERATOR_FILTER_FLAG,
            {.name = "days", .value = "N", .help = "Today and the days before it (default 1)"},
            JSON_FLAG,
            {0},
        },
    .run = run_usage,
};
