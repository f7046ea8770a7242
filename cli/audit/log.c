/* `tower log` */

#include <ctype.h>

#include "cli/audit/copy.h"
#include "cli/audit/log_table.h"
#include "cli/audit/moment.h"
#include "cli/audit/source.h"
#include "cli/audit/verify.h"
#include "cli/base/admin.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/net/address.h"

#define FOLLOW_INTERVAL (200 * MSEC)
#define LAST_MAX 100000

static const char *const verdicts[] = {"allow", "deny", "synthetic", NULL};
static const char *const events[] = {
    "activity.logged", "kernel.drop",  "kernel.tamper",   "admin.action", "run.started",
    "run.ended",       "run.disarmed", "container.limit", "log.trimmed",  NULL};

static int add_text(struct invocation *call, json_t *params, const char *name)
{
    const char *text = flag_value(call, name);

    if (text && (!*text || json_object_set_new(params, name, json_string(text)) < 0))
        return usage_error(call, "--%s needs a value, in UTF-8", name);
    return 0;
}

static int add_choice(struct invocation *call, json_t *params, const char *name,
                      const char *const *choices)
{
    AUTO(buffer_release) struct buffer known = {0};
    const char *text = flag_value(call, name);

    for (const char *const *choice = choices; text && *choice; choice++) {
        if (!strcasecmp(text, *choice))
            return json_object_set_new(params, name, json_string(*choice));
        buffer_printf(&known, "%s%s", choice == choices ? "" : choice[1] ? ", " : " or ", *choice);
    }
    return text ? usage_error(call, "--%s takes %s, not `%s`", name, buffer_string(&known), text)
                : 0;
}

static int add_moment(struct invocation *call, json_t *params, const char *name)
{
    const char *text = flag_value(call, name);
    uint64_t moment = 0;

    if (!text)
        return 0;
    if (moment_parse(text, clock_realtime(), &moment) < 0)
        return usage_error(call,
                           "--%s takes a time ago such as 90m, or a time in UTC such as "
                           "2026-01-31 or '2026-01-31 12:00', not `%s`",
                           name, text);
    return json_object_set_new(params, name, json_integer(moment));
}

/* The log holds canonical names. A pattern is only put in lower case. */
static int add_host(struct invocation *call, json_t *params)
{
    const char *text = flag_value(call, "host");
    struct host host;

    if (!text)
        return 0;
    if (host_parse(slice_of(text), &host) == 0)
        return json_object_set_new(params, "host", json_string(host.name));
    if (!strchr(text, '*') && text[0] != '/')
        return usage_error(call,
                           "--host takes a name, an address or a pattern such as "
                           "'*.example.org', with no scheme or port, not `%s`",
                           text);

    AUTO(free) char *pattern = xstrdup(text);

    for (char *at = pattern; text[0] != '/' && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return json_object_set_new(params, "host", text_to_json(slice_of(pattern)));
}

static int add_last(struct invocation *call, json_t *params)
{
    const char *text = flag_value(call, "last");
    uint64_t count = 0;

    if (!text)
        return 0;
    if (text_parse_uint(slice_of(text), LAST_MAX, &count) < 0 || count == 0)
        return usage_error(call, "--last takes a number from 1 to %d, not `%s`", LAST_MAX, text);
    return json_object_set_new(params, "last", json_integer(count));
}

static int read_filters(struct invocation *call, json_t *params)
{
    static const char *const texts[] = {"operator", "sandbox", "provider", "reason", "node"};
    int status = add_moment(call, params, "since")
                     ?: add_moment(call, params, "until")
                     ?: add_choice(call, params, "verdict", verdicts)
                     ?: add_choice(call, params, "event", events)
                     ?: add_host(call, params)
                     ?: add_last(call, params);

    for (size_t i = 0; status == 0 && i < ARRAY_LEN(texts); i++)
        status = add_text(call, params, texts[i]);
    return status;
}

struct printer {
    bool json, journal, with_node;
    struct table *table;
    size_t printed;
};

static int print_row(struct printer *printer, const json_t *row, struct error *error)
{
    if (printer->journal)
        return journal_copy_row(row, error);
    if (printer->json)
        print_json(row);
    else
        log_table_add(printer->table, row, printer->with_node);
    return 0;
}

static int print_page(struct printer *printer, const json_t *page, struct error *error)
{
    const json_t *rows = json_object_get(page, "rows"), *gaps = json_object_get(page, "gaps");
    int status = 0;

    /* A copy shows its own holes, for whoever reads it later. */
    for (size_t i = 0; status == 0 && printer->json && i < json_array_size(gaps); i++) {
        AUTO(json_decref)
        json_t *gap = json_pack("{s:s, s:s}", "event", "log.gap", "time",
                                clock_format(clock_realtime()).text);

        json_object_update(gap, json_array_get(gaps, i));
        status = print_row(printer, gap, error);
    }
    if (!printer->json && !printer->table && json_array_size(rows)) {
        printer->with_node = json_object_size(json_object_get(page, "cursor")) > 1;
        printer->table = log_table_new(printer->with_node);
    }
    for (size_t i = 0; status == 0 && i < json_array_size(rows); i++, printer->printed++)
        status = print_row(printer, json_array_get(rows, i), error);
    if (printer->table)
        table_print(printer->table, stdout);
    if (status == 0 && fflush(stdout) != 0)
        return error_set(error, errno, "cannot write the rows: %m");
    return status;
}

/* The cursor is saved after the rows are out: a crash repeats some, and loses none. */
static int take_page(struct invocation *call, json_t *params, struct printer *printer,
                     const json_t *page)
{
    const char *cursor_file = flag_value(call, "cursor-file");
    const json_t *gap = json_array_get(json_object_get(page, "gaps"), 0);
    int status = print_page(printer, page, &call->error);

    json_object_set(params, "cursor", json_object_get(page, "cursor"));
    json_object_del(params, "last");
    if (status == 0 && cursor_file)
        status = cursor_file_write(cursor_file, params, &call->error);
    if (status < 0 || !gap)
        return status;
    return error_set(&call->error, ENODATA,
                     "rows of %s are missing after row %lld: %s. Run this again to %s.",
                     text_at(gap, "node"), json_number_at(gap, "after_seq"), text_at(gap, "cause"),
                     cursor_file ? "go on behind the gap" : "read what is left");
}

/* A follower waits out a database that is away. */
static bool is_passing(const struct error *error)
{
    return !strcmp(error->code, "store_unavailable") || !strcmp(error->code, "unavailable");
}

static int print_pages(struct invocation *call, json_t *params, struct printer *printer)
{
    AUTO(log_source_close) struct log_source source = LOG_SOURCE_CLOSED;
    bool follow = flag_given(call, "follow");

    /* A stopped stack's log is out of reach, and the host's own would pass for a gap in it. */
    source.needs_governor = flag_given(call, "cursor-file");
    json_object_set_new(params, "settled", json_boolean(follow || source.needs_governor));
    for (;;) {
        AUTO(json_decref) json_t *page = NULL;
        int status = log_source_call(&source, &call->layout, "audit.query", json_incref(params),
                                     &page, &call->error);

        if (status < 0 &&
            !(follow && json_object_get(params, "cursor") && is_passing(&call->error)))
            return status;
        status = page ? take_page(call, params, printer, page) : 0;
        if (status < 0)
            return status;
        if (json_is_true(json_object_get(page, "more")))
            continue;
        if (!follow)
            return 0;
        usleep(FOLLOW_INTERVAL);
    }
}

static int run(struct invocation *call)
{
    AUTO(json_decref) json_t *params = json_object();
    const char *cursor_file = flag_value(call, "cursor-file");
    bool journal = flag_given(call, "journal");
    struct printer printer = {.json = journal || flag_given(call, "json"), .journal = journal};
    int status = read_filters(call, params);

    if (status < 0)
        return status;
    if (flag_given(call, "verify") &&
        (json_object_size(params) || flag_given(call, "follow") || journal || cursor_file))
        return usage_error(call, "--verify checks the whole chain, so only --json goes with it");
    if (flag_given(call, "verify"))
        return log_verify(call);

    bool filtered = json_object_size(params) > 0;

    if (geteuid() == 0)
        admin_deliver(&call->layout);
    if (cursor_file)
        status = cursor_file_read(cursor_file, params, &call->error);
    status = status ?: print_pages(call, params, &printer);
    if (status == 0 && !printer.printed && !printer.json && !cursor_file)
        fputs(filtered ? "No row matches.\n" : "The log is empty.\n", stderr);
    table_free(printer.table);
    return status;
}

COMMAND(log) = {
    .name = "log",
    .group = GROUP_OBSERVE,
    .unprivileged = true,
    .summary = "Show the audit log, or verify its chain",
    .details =
        "Rows come oldest first, one for each request. Filters combine. A TIME is a time "
        "ago (90m, 7d) or a date in UTC (2026-01-31, '2026-01-31 12:00', RFC 3339). A "
        "user sees the rows of their own operators. For root, the governor need not be running.",
    .example = "tower log --verdict deny --since 1h",
    .flags =
        (const struct flag[]){
            {"json", .help = "Print one JSON object a line"},
            {"follow", .help = "Go on printing rows as they are added"},
            {"cursor-file", "FILE", "Start where this file says, and keep it up to date"},
            {"journal", .help = "Send the rows to the journal, as JSON, instead of printing them"},
            {"verify", .help = "Check this host's chain, and name the first bad row"},
            {"last", "N", "Only the newest N rows that match"},
            {"since", "TIME", "Rows from this time on"},
            {"until", "TIME", "Rows before this time"},
            {"operator", "NAME", "Rows of this operator"},
            {"verdict", "VERDICT", "allow, deny or synthetic"},
            {"host", "HOST", "Requests and drops to this host; * stands for any text"},
            {"event", "EVENT",
             "activity.logged, kernel.drop, kernel.tamper, admin.action, run.started, run.ended, "
             "run.disarmed, container.limit or log.trimmed"},
            {"sandbox", "ID", "Rows of this sandbox"},
            {"provider", "NAME", "Calls to this provider"},
            {"reason", "CODE", "Refusals with this code, such as host_not_allowed"},
            {"node", "NAME", "Rows that this host of the fleet wrote; `self` for this one"},
            {0},
        },
    .run = run,
};
