#include "governor/audit/summary.h"

#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/row.h"

#define GROUPED_COUNT 5

enum { FIRST_SEQ, LAST_SEQ, FIRST_TIME, LAST_TIME, TOTAL, GROUP, FIELDS = GROUP + GROUPED_COUNT };

struct summary_line {
    int64_t figures[GROUP];
    size_t group_len;
    char group[]; /* The grouped fields, and then the minute. */
};

static struct summary_line *line_for(struct summariser *summariser, int64_t seq,
                                     const struct value *row)
{
    int64_t time = row[ROW_TIME].number;

    buffer_clear(&summariser->group);
    values_encode(&summariser->group,
                  VALUES(row[ROW_EVENT], row[ROW_OPERATOR], row[ROW_SANDBOX], row[ROW_VERDICT],
                         row[ROW_HOST], int_value(time / (int64_t)MINUTE)));

    struct slice group = buffer_slice(&summariser->group);
    struct summary_line *line = hashmap_get(&summariser->by_group, group);

    if (line)
        return line;
    line = xmalloc(sizeof(*line) + group.len);
    *line = (struct summary_line){{[FIRST_SEQ] = seq, [FIRST_TIME] = time, [LAST_TIME] = time},
                                  group.len};
    memcpy(line->group, group.ptr, group.len);
    hashmap_put(&summariser->by_group, group, line);
    return *ARRAY_PUSH(summariser->lines, summariser->line_count) = line;
}

static void count_row(struct summariser *summariser, int64_t seq, const struct value *row)
{
    int64_t *figures = line_for(summariser, seq, row)->figures;

    figures[LAST_SEQ] = seq;
    figures[FIRST_TIME] = MIN(figures[FIRST_TIME], row[ROW_TIME].number);
    figures[LAST_TIME] = MAX(figures[LAST_TIME], row[ROW_TIME].number);
    figures[TOTAL] += row_count(row);
    summariser->last_seq = seq;
    summariser->rows++;
}

void summariser_release(struct summariser *summariser)
{
    hashmap_clear(&summariser->by_group, free);
    buffer_release(&summariser->group);
    free(summariser->lines);
    *summariser = (struct summariser){0};
}

/* Empties the summariser. */
static void pack_lines(struct summariser *summariser, struct buffer *packed)
{
    for (size_t i = 0; i < summariser->line_count; i++) {
        const struct summary_line *line = summariser->lines[i];
        struct cursor group = cursor_of((struct slice){line->group, line->group_len});
        struct value fields[FIELDS];

        for (size_t figure = 0; figure < GROUP; figure++)
            fields[figure] = int_value(line->figures[figure]);
        values_decode(&group, fields + GROUP, GROUPED_COUNT);
        values_encode(packed, fields, FIELDS);
    }
    summariser_release(summariser);
}

static void pack_from_rows(struct db *db, int64_t node, int64_t block, struct buffer *packed)
{
    struct summariser summariser = {0};

    db_select(db,
              "SELECT " ROW_COLUMNS ", seq FROM audit"
              " WHERE node = $1 AND seq > $2 AND seq <= $3 ORDER BY seq",
              VALUES(int_value(node), int_value(block * BLOCK_ROWS),
                     int_value((block + 1) * BLOCK_ROWS)));
    for (const struct value *row; (row = db_next(db));)
        count_row(&summariser, row[ROW_FIELDS].number, row);
    pack_lines(&summariser, packed);
}

struct summarised summary_extent(struct db *db, int64_t node, int64_t floor)
{
    /* A block that retention has cut into no longer counts. */
    const struct value above[] = {int_value(node), int_value(block_end(floor))};
    int64_t first = db_number(
        db, "SELECT seq FROM summary WHERE node = $1 AND seq > $2 ORDER BY seq LIMIT 1", above, 2);
    int64_t last = db_number(
        db, "SELECT seq FROM summary WHERE node = $1 AND seq > $2 ORDER BY seq DESC LIMIT 1", above,
        2);

    return (struct summarised){first ? block_of(first) * BLOCK_ROWS : 0, block_end(last)};
}

static void store_lines(struct db *db, int64_t node, struct slice packed)
{
    struct cursor cursor = cursor_of(packed);
    struct value fields[FIELDS + 1] = {[FIELDS] = int_value(node)};

    while (values_decode(&cursor, fields, FIELDS))
        db_run(db,
               "INSERT INTO summary (" SUMMARY_COLUMNS ", node)"
               " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING",
               fields, FIELDS + 1);
}

/* Summaries must have no holes, even where the chain has one. */
static void pack_skipped_blocks(struct db *db, int64_t node, int64_t before, struct buffer *packed)
{
    for (int64_t done = summary_extent(db, node, 0).upto; done && done < before;) {
        int64_t next = first_row_above(db, node, done);

        if (!next || next > before)
            return;
        pack_from_rows(db, node, block_of(next), packed);
        done = block_end(next);
    }
}

void summariser_add(struct summariser *summariser, struct db *db, int64_t node, int64_t seq,
                    const struct value *row)
{
    if (seq != summariser->last_seq + 1) /* A batch has failed. */
        summariser_release(summariser);
    count_row(summariser, seq, row);
    if (seq % BLOCK_ROWS)
        return;

    AUTO(buffer_release) struct buffer packed = {0};

    if (summariser->rows == BLOCK_ROWS) {
        pack_lines(summariser, &packed);
    } else {
        summariser_release(summariser);
        pack_skipped_blocks(db, node, seq - BLOCK_ROWS, &packed);
        pack_from_rows(db, node, block_of(seq), &packed);
    }
    store_lines(db, node, buffer_slice(&packed));
}

void summary_redo(struct summariser *summariser, struct db *db, int64_t node, int64_t block)
{
    AUTO(buffer_release) struct buffer packed = {0};
    const struct value range[] = {int_value(node), int_value(block * BLOCK_ROWS),
                                  int_value((block + 1) * BLOCK_ROWS)};

    if (block_of(summariser->last_seq) == block)
        summariser_release(summariser);
    if (!db_number(db, "SELECT count(*) FROM summary WHERE node = $1 AND seq > $2 AND seq <= $3",
                   range, 3))
        return;
    db_run(db, "DELETE FROM summary WHERE node = $1 AND seq > $2 AND seq <= $3", range, 3);
    pack_from_rows(db, node, block, &packed);
    store_lines(db, node, buffer_slice(&packed));
}

bool summary_is_right(struct db *db, int64_t node, int64_t block)
{
    AUTO(buffer_release) struct buffer expected = {0};
    AUTO(buffer_release) struct buffer stored = {0};

    pack_from_rows(db, node, block, &expected);
    db_select(db,
              "SELECT " SUMMARY_COLUMNS " FROM summary"
              " WHERE node = $1 AND seq > $2 AND seq <= $3 ORDER BY seq",
              VALUES(int_value(node), int_value(block * BLOCK_ROWS),
                     int_value((block + 1) * BLOCK_ROWS)));
    for (const struct value *row; (row = db_next(db));)
        values_encode(&stored, row, FIELDS);
    return slice_equal(buffer_slice(&expected), buffer_slice(&stored));
}
