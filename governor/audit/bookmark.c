#include "governor/audit/bookmark.h"

#include <sys/param.h>

#include "governor/audit/chain.h"
#include "governor/audit/row.h"

#define ENDINGS_AT_ONCE 256

bool bookmark_parse(const json_t *json, struct bookmark *bookmark)
{
    json_int_t seq, mark, trimmed, ended;

    if (json_unpack((json_t *)json, "[IIII!]", &seq, &mark, &trimmed, &ended) < 0 || seq < 0 ||
        seq > INT64_MAX / 2 || ended > INT64_MAX / 2)
        return false;
    *bookmark = (struct bookmark){seq, mark, trimmed, ended};
    return true;
}

static int64_t mark_of(struct db *db, int64_t node, int64_t seq)
{
    db_select(db, "SELECT mac FROM audit WHERE node = $1 AND seq = $2",
              VALUES(int_value(node), int_value(seq)));

    const struct value *row = db_next(db);

    return row ? (int64_t)cursor_uint(&(struct cursor){row->bytes}, 4) : 0;
}

static int64_t trimmed_above(struct db *db, int64_t node, const struct filter *filter, int64_t seq)
{
    AUTO(statement_release) struct statement query;

    statement_start(&query,
                    "SELECT CAST(sum(upto) AS BIGINT) FROM trimmed WHERE node = $1 AND upto > $2 "
                    "AND upto <= $3",
                    node, seq, INT64_MAX / 4);
    filter_summaries(
        &(struct filter){.operator_name = filter->operator_name, .among = filter->among}, &query);
    return db_number(db, buffer_string(&query.sql), query.params, query.count);
}

json_t *bookmark_make(struct db *db, int64_t node, const struct filter *filter, int64_t seq,
                      int64_t ended)
{
    return json_pack("[IIII]", (json_int_t)seq, (json_int_t)mark_of(db, node, seq),
                     (json_int_t)trimmed_above(db, node, filter, seq), (json_int_t)ended);
}

static bool stop_at_first(void *context, const struct value *stored)
{
    (void)context, (void)stored;
    return false;
}

/* Rows up to the anchor are never given, though they may not be deleted yet. */
static bool has_expired_rows(struct db *db, const struct node *node, const struct filter *filter,
                             int64_t after, int64_t anchor)
{
    return after < anchor && !scan_rows(db, (struct extent){node, after, anchor},
                                        &(struct scan){filter, .limit = 1, stop_at_first});
}

const char *bookmark_check(struct db *db, struct extent extent, int64_t anchor,
                           const struct filter *filter, struct bookmark *bookmark)
{
    int64_t node = extent.node->id, end = MAX(extent.upto, anchor);
    int64_t mark = mark_of(db, node, bookmark->seq);

    if (bookmark->seq > end || (mark && bookmark->mark && mark != bookmark->mark)) {
        *bookmark = (struct bookmark){MIN(bookmark->seq, end), .ended = -1};
        return "the log has lost rows that were read before, as after a power cut or a restore, "
               "and others may have taken their numbers";
    }
    if (trimmed_above(db, node, filter, bookmark->seq) != bookmark->trimmed ||
        has_expired_rows(db, extent.node, filter, bookmark->seq, anchor))
        return "retention has removed rows before they were read";
    if (bookmark->ended >= 0 &&
        db_number(db, "SELECT seq FROM ended WHERE node = $1 ORDER BY seq LIMIT 1",
                  VALUES(int_value(node))) > bookmark->ended + 1)
        return "retention has removed the list of new outcomes before it was read";
    return NULL;
}

static void add_ending(struct db *db, const struct node *node, const struct filter *filter,
                       int64_t seq, json_t *rows)
{
    AUTO(statement_release) struct statement query;

    statement_start(&query, SELECT_STORED(db, ""), node->id, seq - 1, seq);
    filter_rows(filter, &query);
    statement_select(&query, db);

    const struct value *stored = db_next(db);
    json_t *row = stored ? stored_to_json(stored, node) : NULL;

    json_object_set_new(row, "event", json_string(EVENT_ENDED));
    json_array_append_new(rows, row);
}

bool bookmark_read_endings(struct db *db, struct extent extent, const struct filter *filter,
                           struct bookmark *bookmark, json_t *rows)
{
    AUTO(buffer_release) struct buffer outcomes = {0};
    struct value node = int_value(extent.node->id);
    int count = 0;

    if (bookmark->ended < 0) {
        bookmark->ended = db_number(
            db, "SELECT seq FROM ended WHERE node = $1 ORDER BY seq DESC LIMIT 1", &node, 1);
        return false;
    }
    db_select(db,
              "SELECT seq, outcomes FROM ended WHERE node = $1 AND seq > $2 ORDER BY seq LIMIT $3",
              VALUES(node, int_value(bookmark->ended), int_value(ENDINGS_AT_ONCE)));
    for (const struct value *row; (row = db_next(db)); count++) {
        bookmark->ended = row[0].number;
        buffer_append(&outcomes, row[1].bytes);
    }
    for (struct cursor list = cursor_of(buffer_slice(&outcomes));
         list.rest.len >= OPEN_ENTRY_LEN;) {
        int64_t seq = (int64_t)cursor_uint(&list, OPEN_ENTRY_LEN);

        if (seq > extent.after && seq <= bookmark->seq)
            add_ending(db, extent.node, filter, seq, rows);
    }
    return count == ENDINGS_AT_ONCE;
}
