/* `audit.counts`: events over time, for a chart. Summaries answer for the rows that have them. */

#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/inquiry.h"
#include "governor/audit/row.h"

#define BUCKETS_MAX 2000

#define SELECT_VERDICTS "SELECT time, event, verdict FROM audit WHERE node = $1"
#define SELECT_LATE_REFUSALS                                                                       \
    "SELECT seq FROM outcome WHERE denied = 1 AND node = $1 AND seq > $2 AND seq <= $3"

enum series { ALLOWED, DENIED, SYNTHETIC, DROPS, SERIES_COUNT };

struct chart {
    int64_t start, step;
    size_t bucket_count;
    int64_t (*buckets)[SERIES_COUNT];
};

static void add(struct chart *chart, int64_t time, struct value event, struct value verdict,
                int64_t amount)
{
    enum series series = value_is(event, EVENT_DROP)      ? DROPS
                         : value_is(verdict, "allow")     ? ALLOWED
                         : value_is(verdict, "deny")      ? DENIED
                         : value_is(verdict, "synthetic") ? SYNTHETIC
                                                          : SERIES_COUNT;

    if (series == SERIES_COUNT || time < chart->start)
        return;

    size_t bucket = (time - chart->start) / chart->step;

    if (bucket < chart->bucket_count)
        chart->buckets[bucket][series] += amount;
}

static bool add_row(void *context, const struct value *stored)
{
    add(context, stored[ROW_TIME].number, stored[ROW_EVENT], stored_verdict(stored),
        row_count(stored));
    return true;
}

static void add_rows(struct db *db, struct chart *chart, const struct filter *filter,
                     struct extent extent, int64_t after, int64_t upto)
{
    struct scan scan = {.filter = filter, .limit = INT64_MAX, .visit = add_row, .context = chart};

    extent.after = MAX(extent.after, after);
    extent.upto = MIN(extent.upto, upto);
    scan_rows(db, extent, &scan);
}

static void add_summaries(struct db *db, struct chart *chart, const struct filter *filter,
                          const struct extent *extent)
{
    AUTO(statement_release) struct statement query;

    statement_start(&query,
                    "SELECT first_time, event, verdict, total FROM summary"
                    " WHERE node = $1 AND seq > $2 AND seq <= $3",
                    extent->node->id, extent->summarised.after, extent->summarised.upto);
    filter_summaries(filter, &query);
    statement_select(&query, db);
    for (const struct value *row; (row = db_next(db));)
        add(chart, row[0].number, row[1], row[2], row[3].number);
}

/* Summaries count a request by the governor's verdict, even if the gateway then refused it. */
static void move_late_refusals(struct db *db, struct chart *chart, const struct filter *filter,
                               const struct extent *extent)
{
    AUTO(statement_release) struct statement query;

    /* PostgreSQL would make a join of IN, and read every row for it. */
    statement_start(&query,
                    db_is_shared(db) ? SELECT_VERDICTS
                        " AND seq = ANY (ARRAY (" SELECT_LATE_REFUSALS "))"
                                     : SELECT_VERDICTS " AND seq IN (" SELECT_LATE_REFUSALS ")",
                    extent->node->id, extent->summarised.after, extent->summarised.upto);
    filter_rows(filter, &query);
    statement_select(&query, db);
    for (const struct value *row; (row = db_next(db));) {
        add(chart, row[0].number, row[1], row[2], -1);
        add(chart, row[0].number, row[1], string_value("deny"), 1);
    }
}

static void add_node(struct db *db, struct chart *chart, const struct filter *filter,
                     struct extent extent)
{
    if (filter->reason || filter->provider || filter->verdict) { /* Only rows can tell. */
        add_rows(db, chart, filter, extent, 0, INT64_MAX);
        return;
    }
    add_rows(db, chart, filter, extent, 0, extent.summarised.after);
    add_summaries(db, chart, filter, &extent);
    move_late_refusals(db, chart, filter, &extent);
    add_rows(db, chart, filter, extent, extent.summarised.upto, INT64_MAX);
}

/* Buckets start on multiples of the step, so that they stay put from one call to the next. */
static int lay_out(struct chart *chart, json_t *params)
{
    json_int_t since = 0, until = (json_int_t)clock_realtime(), step = 0;

    if (json_unpack(params, "{s:I, s?I, s:I}", "since", &since, "until", &until, "step", &step) ||
        step <= 0 || step % MINUTE || step > (json_int_t)(366 * DAY) || since < 0 ||
        until <= since || until > INT64_MAX / 2)
        return -EINVAL;
    chart->start = since - since % step;
    chart->step = step;
    chart->bucket_count = (until - 1 - chart->start) / step + 1;
    return 0;
}

static void answer(struct inquiry *inquiry, struct db *db)
{
    AUTO(node_list_release) struct node_list nodes = {0};
    AUTO(free) struct extent *extents = NULL;
    size_t count = inquiry_extents(inquiry, db, &nodes, &extents);
    struct filter filter = inquiry->filter;
    struct chart chart = {0};
    json_t *buckets = json_array();

    lay_out(&chart, inquiry->call->params);
    chart.buckets = xcalloc(chart.bucket_count + 1, sizeof(*chart.buckets));
    filter.since = chart.start;
    filter.until = chart.start + (int64_t)chart.bucket_count * chart.step;
    for (size_t i = 0; i < count; i++)
        add_node(db, &chart, &filter, extents[i]);
    for (size_t i = 0; i < chart.bucket_count; i++) {
        const int64_t *sums = chart.buckets[i];

        json_array_append_new(buckets,
                              json_pack("{s:s, s:I, s:I, s:I, s:I}", "time",
                                        clock_format(chart.start + i * chart.step).text, "allow",
                                        (json_int_t)sums[ALLOWED], "deny", (json_int_t)sums[DENIED],
                                        "synthetic", (json_int_t)sums[SYNTHETIC], "drops",
                                        (json_int_t)sums[DROPS]));
    }
    free(chart.buckets);
    inquiry->result = json_pack("{s:o}", "buckets", buckets);
}

int audit_method_counts(struct audit *audit, struct rpc_call *call)
{
    struct chart chart;

    if (lay_out(&chart, call->params) < 0 || chart.bucket_count > BUCKETS_MAX)
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "Give `since` and `step` in microseconds, with a step of whole "
                              "minutes that makes at most %d buckets.",
                              BUCKETS_MAX);
    return inquiry_start(audit, call, answer);
}
