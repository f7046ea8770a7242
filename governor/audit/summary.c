#include "governor/audit/summary.h"

#include "common/clock.h"
#include "common/memory.h"

#define BLOCKS_AT_ONCE 32

enum { FIRST_SEQ, LAST_SEQ, FIRST_TIME, LAST_TIME, TOTAL, GROUP, FIELDS = GROUP + GROUPED_COUNT };

struct line {
    int64_t figures[GROUP];
    struct buffer group; /* The grouped columns, and then the minute. */
};

struct lines {
    struct line **in_order; /* Of their first rows. */
    size_t count;
    struct hashmap by_group;
};

static struct line *line_for(struct lines *lines, struct slice group, int64_t seq, int64_t time)
{
    struct line *line = hashmap_get(&lines->by_group, group);

    if (line)
        return line;
    line = *ARRAY_PUSH(lines->in_order, lines->count) = NEW(struct line);
    line->figures[FIRST_SEQ] = seq;
    line->figures[FIRST_TIME] = line->figures[LAST_TIME] = time;
    buffer_append(&line->group, group);
    hashmap_put(&lines->by_group, group, line);
    return line;
}

static void read_block(struct db *db, int64_t node, int64_t block, struct lines *lines)
{
    enum { TIME = GROUPED_COUNT, SEQ, COUNT };
    AUTO(buffer_release) struct buffer group = {0};

    db_select(db,
              "SELECT " GROUPED_COLUMNS ", time, seq, count FROM audit"
              " WHERE node = $1 AND seq > $2 AND seq <= $3 ORDER BY seq",
              VALUES(int_value(node), int_value(block * BLOCK_ROWS),
                     int_value((block + 1) * BLOCK_ROWS)));
    for (const struct value *row; (row = db_next(db));) {
        int64_t time = row[TIME].number;

        buffer_consume(&group, buffer_len(&group));
        values_encode(&group, row, GROUPED_COUNT);
        values_encode(&group, VALUES(int_value(time / (int64_t)MINUTE)));

        int64_t *figures = line_for(lines, buffer_slice(&group), row[SEQ].number, time)->figures;

        figures[LAST_SEQ] = row[SEQ].number;
        figures[FIRST_TIME] = time < figures[FIRST_TIME] ? time : figures[FIRST_TIME];
        figures[LAST_TIME] = time > figures[LAST_TIME] ? time : figures[LAST_TIME];
        figures[TOTAL] += row[COUNT].number > 0 ? (uint32_t)row[COUNT].number : 1;
    }
}

static void make_block(struct db *db, int64_t node, int64_t block, struct buffer *packed)
{
    struct lines lines = {0};

    read_block(db, node, block, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        AUTO(free) struct line *line = lines.in_order[i];
        struct cursor group = cursor_of(buffer_slice(&line->group));
        struct value fields[FIELDS];

        for (size_t figure = 0; figure < GROUP; figure++)
            fields[figure] = int_value(line->figures[figure]);
        values_decode(&group, fields + GROUP, GROUPED_COUNT);
        values_encode(packed, fields, FIELDS);
        buffer_release(&line->group);
    }
    hashmap_clear(&lines.by_group, NULL);
    free(lines.in_order);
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

void summary_make_next(struct db *db, int64_t node, int64_t floor, int64_t head,
                       struct buffer *packed)
{
    int64_t done = summary_extent(db, node, floor).upto ?: block_end(floor);
    int64_t next =
        db_number(db, "SELECT seq FROM audit WHERE node = $1 AND seq > $2 ORDER BY seq LIMIT 1",
                  VALUES(int_value(node), int_value(done)));

    for (int64_t block = block_of(next);
         next && block < head / BLOCK_ROWS && block < block_of(next) + BLOCKS_AT_ONCE; block++)
        make_block(db, node, block, packed);
}

void summary_store(struct db *db, int64_t node, struct slice packed)
{
    struct cursor cursor = cursor_of(packed);
    struct value fields[FIELDS + 1] = {[FIELDS] = int_value(node)};

    while (values_decode(&cursor, fields, FIELDS))
        db_run(db,
               "INSERT INTO summary (" SUMMARY_COLUMNS ", node)"
               " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING",
               fields, FIELDS + 1);
}

bool summary_is_right(struct db *db, int64_t node, int64_t block)
{
    AUTO(buffer_release) struct buffer expected = {0};
    AUTO(buffer_release) struct buffer stored = {0};

    make_block(db, node, block, &expected);
    db_select(db,
              "SELECT " SUMMARY_COLUMNS " FROM summary"
              " WHERE node = $1 AND seq > $2 AND seq <= $3 ORDER BY seq",
              VALUES(int_value(node), int_value(block * BLOCK_ROWS),
                     int_value((block + 1) * BLOCK_ROWS)));
    for (const struct value *row; (row = db_next(db));)
        values_encode(&stored, row, FIELDS);
    return slice_equal(buffer_slice(&expected), buffer_slice(&stored));
}
