#include "cli/audit/source.h"
#include "cli/policy/ask.h"

struct run_listing {
    struct invocation *call;
    struct log_source source;
    json_t *runs; /* By their ids, the oldest first. */
};

static int ask(struct run_listing *listing, const char *method, json_t *params, json_t **result)
{
    return log_source_call(&listing->source, &listing->call->layout, method, params, result,
                           &listing->call->error);
}

/* It counts as ended until the governor lists it. */
static void add_start(json_t *runs, json_t *row)
{
    static const char *const of_rows[] = {"seq", "time", "event", "node"};

    json_object_set(row, "started", json_object_get(row, "time"));
    json_object_set_new(row, "state", json_string("ended"));
    for (size_t i = 0; i < ARRAY_LEN(of_rows); i++)
        json_object_del(row, of_rows[i]);
    json_object_set(runs, text_at(row, "sandbox"), row);
}

static void add_end(json_t *runs, json_t *row)
{
    json_object_update_new(
        json_object_get(runs, text_at(row, "sandbox")),
        json_pack("{s:s,s:O,s:O?,s:O*,s:O*}", "state", "ended", "ended",
                  json_object_get(row, "time"), "exit", json_object_get(row, "exit"), "why",
                  json_object_get(row, "why"), "limits", json_object_get(row, "limits")));
}

static int add_rows(struct run_listing *listing, const char *node, const char *event,
                    void (*add)(json_t *runs, json_t *row))
{
    AUTO(json_decref) json_t *page = NULL;
    json_t *row;
    size_t i;
    int r;

    do {
        json_t *params = json_pack("{s:s,s:s,s:O*}", "node", node, "event", event, "cursor",
                                   json_object_get(page, "cursor"));

        json_decref(TAKE_PTR(page));
        r = ask(listing, "audit.query", params, &page);
        json_array_foreach(json_object_get(page, "rows"), i, row)
            add(listing->runs, row);
    } while (flag_at(page, "more"));
    return r;
}

static int add_running(struct run_listing *listing)
{
    AUTO(json_decref) json_t *live = NULL;
    int r = ask_governor(listing->call, "run.list", json_object(), &live);
    json_t *run;
    size_t i;

    json_array_foreach(json_object_get(live, "runs"), i, run) {
        json_object_set_new(run, "state", json_string("running"));
        json_object_set(listing->runs, text_at(run, "sandbox"), run);
    }
    return r;
}

/* In this order, a run that starts or ends meanwhile gets its true state. */
static int add_all(struct run_listing *listing)
{
    AUTO(json_decref) json_t *host = NULL;

    return ask_governor(listing->call, "run.list", json_object(), &host)
               ?: add_rows(listing, text_at(host, "node_id"), "run.started", add_start)
               ?: add_running(listing)
               ?: add_rows(listing, text_at(host, "node_id"), "run.ended", add_end);
}

static void add_state(struct table *table, const json_t *run)
{
    const json_t *exit = json_object_get(run, "exit");

    if (json_is_integer(exit))
        table_cell(table, json_integer_value(exit) ? STYLE_BAD : STYLE_DIM, "exit %lld",
                   json_integer_value(exit));
    else
        table_cell(table, strcmp(text_at(run, "state"), "running") ? STYLE_WARN : STYLE_GOOD, "%s",
                   text_at(run, "state"));
}

static void print_table(const json_t *runs)
{
    static const char *const texts[] = {"user", "operator", "program", "workdir"};
    AUTO(table_free)
    struct table *table =
        table_new("ID", "STARTED", "STATE", "USER", "OPERATOR", "PROGRAM", "FOLDER", NULL);

    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);

        table_cell(table, STYLE_PLAIN, "%s", text_at(run, "sandbox"));
        table_cell(table, STYLE_DIM, "%s", time_at(run, "started").text);
        add_state(table, run);
        for (size_t text = 0; text < ARRAY_LEN(texts); text++)
            table_cell(table, STYLE_PLAIN, "%s", text_at(run, texts[text]));
    }
    table_print(table, stdout);
}

static int run_ps(struct invocation *call)
{
    AUTO(json_decref) json_t *by_id = json_object(), *runs = json_array();
    struct run_listing listing = {call, LOG_SOURCE_CLOSED, by_id};
    bool all = flag_given(call, "all");
    int r = all ? add_all(&listing) : add_running(&listing);
    const char *id;
    json_t *run;

    log_source_close(&listing.source);
    json_object_foreach(by_id, id, run)
        json_array_append(runs, run);
    if (r == 0 &&
        !print_unless_table(call, runs,
                            all ? "No runs." : "Nothing is running. --all adds the ended runs."))
        print_table(runs);
    return r;
}

COMMAND(ps) = {
    .name = "ps",
    .group = GROUP_RUN,
    .unprivileged = true,
    .summary = "List this host's runs, with their programs and folders",
    .details = "A user sees the runs of the operators that list them. Root and admins see all.",
    .example = "tower ps --all",
    .flags =
        (const struct flag[]){
            {.name = "all", .help = "Also those that have ended, as far back as the log goes"},
            JSON_FLAG,
            {0},
        },
    .run = run_ps,
};
