#include "governor/audit/scan.h"

#include <sys/param.h>

#include "governor/audit/row.h"

/* Summaries are read a window at a time, so that a page of rows costs no more on a long log. */
#define WINDOW_BLOCKS 64
#define WINDOW_ROWS ((int64_t)WINDOW_BLOCKS * BLOCK_ROWS)

/* The part of a block that is worth reading; none while `last` is 0. */
struct stretch {
    int64_t first, last;
};

struct scan_window {
    int64_t after;
    struct stretch stretches[WINDOW_BLOCKS];
};

struct extent extent_read(struct db *db, const struct node *node, int64_t floor)
{
    int64_t first = first_row_above(db, node->id, floor);
    int64_t last = db_number(
        db, "SELECT seq FROM audit WHERE node = $1 AND seq > $2 ORDER BY seq DESC LIMIT 1",
        VALUES(int_value(node->id), int_value(floor)));
    int64_t after = first ? first - 1 : floor;

    last = MIN(last, INT64_MAX / 2); /* Whatever someone has put in the database, sums are safe. */
    return (struct extent){node, MIN(after, last), last, summary_extent(db, node->id, after)};
}

static void include(struct scan_window *window, int64_t first, int64_t last)
{
    struct stretch *stretch = &window->stretches[block_of(first - window->after)];

    stretch->first = stretch->last ? MIN(stretch->first, first) : first;
    stretch->last = MAX(stretch->last, MIN(last, block_end(first)));
}

static void include_results(struct db *db, struct scan_window *window)
{
    for (const struct value *row; (row = db_next(db));)
        if (row[0].number > window->after && row[0].number <= window->after + WINDOW_ROWS)
            include(window, row[0].number, row[1].number);
}

static void include_from_summaries(struct db *db, const struct extent *extent,
                                   const struct filter *filter, struct scan_window *window)
{
    AUTO(statement_release) struct statement query;

    statement_start(&query,
                    "SELECT seq, last_seq FROM summary WHERE node = $1 AND seq > $2 AND seq <= $3",
                    extent->node->id, window->after, window->after + WINDOW_ROWS);
    filter_summaries(filter, &query);
    statement_select(&query, db);
    include_results(db, window);

    /* Summaries know nothing of a refusal that came after the verdict. */
    if (filter->verdict && !strcmp(filter->verdict, "deny")) {
        db_select(db,
                  "SELECT seq, seq FROM outcome"
                  " WHERE denied = 1 AND node = $1 AND seq > $2 AND seq <= $3",
                  query.params, 3);
        include_results(db, window);
    }
}

static void plan_window(struct db *db, const struct extent *extent, const struct filter *filter,
                        struct scan_window *window)
{
    bool indexed = filter_is_indexed(filter) && extent->summarised.upto;

    if (indexed)
        include_from_summaries(db, extent, filter, window);
    for (int64_t after = window->after; after < window->after + WINDOW_ROWS; after += BLOCK_ROWS)
        if (!indexed || after < extent->summarised.after || after >= extent->summarised.upto)
            include(window, after + 1, after + BLOCK_ROWS);
}

static bool read_stretch(struct db *db, const struct extent *extent, struct stretch stretch,
                         struct scan *scan)
{
    int64_t after = MAX(stretch.first - 1, extent->after), upto = MIN(stretch.last, extent->upto);

    if (after >= upto)
        return true;

    AUTO(statement_release) struct statement query;

    statement_start(&query, SELECT_STORED(db, ""), extent->node->id, after, upto);
    filter_rows(scan->filter, &query);
    statement_add(&query,
                  scan->backwards ? " ORDER BY a.seq DESC LIMIT ?" : " ORDER BY a.seq LIMIT ?",
                  int_value(scan->limit));
    statement_select(&query, db);
    for (const struct value *row; (row = db_next(db));)
        if (!scan->visit(scan->context, row) || --scan->limit == 0)
            return false;
    return db->status == 0;
}

/* The nearest row that is left to look at, or 0. Gaps of any size take one step. */
static int64_t next_seq(struct db *db, const struct extent *extent, bool backwards)
{
    return db_number(
        db,
        backwards ? "SELECT seq FROM audit WHERE node = $1 AND seq > $2 AND seq <= $3"
                    " ORDER BY seq DESC LIMIT 1"
                  : "SELECT seq FROM audit WHERE node = $1 AND seq > $2 AND seq <= $3"
                    " ORDER BY seq LIMIT 1",
        VALUES(int_value(extent->node->id), int_value(extent->after), int_value(extent->upto)));
}

bool scan_rows(struct db *db, struct extent extent, struct scan *scan)
{
    for (int64_t seq; (seq = next_seq(db, &extent, scan->backwards)) > 0;) {
        struct scan_window window = {.after = (seq - 1) / WINDOW_ROWS * WINDOW_ROWS};

        plan_window(db, &extent, scan->filter, &window);
        for (size_t i = 0; i < WINDOW_BLOCKS; i++) {
            size_t block = scan->backwards ? WINDOW_BLOCKS - 1 - i : i;

            if (!read_stretch(db, &extent, window.stretches[block], scan))
                return false;
        }
        if (scan->backwards)
            extent.upto = window.after;
        else
            extent.after = window.after + WINDOW_ROWS;
    }
    return true;
}
