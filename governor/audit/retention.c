#include "governor/audit/retention.h"

#include "governor/audit/row.h"
#include "governor/audit/summary.h"

#define ROWS_TO_EXAMINE 65536
#define ROWS_TO_LOOK_AHEAD 512
#define ROWS_TO_DELETE 2048
#define SHRINK_TO 0.9 /* Of `max_size`, so that retention does not run at every row. */

/* PostgreSQL gives no size for one node's rows, so recent ones stand for all. The constant covers
 * an outcome and the keys of both. */
#define SHARED_BYTES_PER_ROW                                                                       \
    "SELECT CAST(avg(size) + 200 AS BIGINT) FROM (SELECT pg_column_size(audit) AS size"            \
    " FROM audit WHERE node = $1 ORDER BY seq DESC LIMIT 200) AS recent"

/* Believes a row's time only if its MAC holds. Otherwise whoever can write to the database could
 * backdate a row, and have retention remove it in good order. */
static struct link anchor_for_age(struct db *db, int64_t node, const struct checkpoint *chain,
                                  uint64_t max_age, struct signer *signer)
{
    int64_t cutoff = (int64_t)clock_realtime() - (int64_t)max_age;
    struct link anchor = chain->anchor, previous = anchor;

    for (int examined = 0; examined < ROWS_TO_EXAMINE; examined += ROWS_TO_LOOK_AHEAD) {
        db_select(db, SELECT_STORED(db, " ORDER BY a.seq LIMIT $4"),
                  VALUES(int_value(node), int_value(previous.seq), int_value(chain->head.seq),
                         int_value(ROWS_TO_LOOK_AHEAD)));

        const struct value *row = db_next(db);

        if (!row)
            break;
        for (; row; row = db_next(db)) {
            bool believed = row[STORED_SEQ].number <= chain->restart.seq ||
                            stored_row_follows(signer, previous, row);

            if (believed && row[ROW_TIME].number >= cutoff)
                return anchor;
            previous = (struct link){row[STORED_SEQ].number, mac_of(row[STORED_MAC])};
            anchor = believed ? previous : anchor;
        }
    }
    return anchor;
}

static uint64_t bytes_used(struct db *db, int64_t node, int64_t rows)
{
    if (db_is_shared(db))
        return rows * db_number(db, SHARED_BYTES_PER_ROW, VALUES(int_value(node)));

    int64_t pages = db_number(db, "PRAGMA page_count", NULL, 0);

    pages -= db_number(db, "PRAGMA freelist_count", NULL, 0);
    return pages * db_number(db, "PRAGMA page_size", NULL, 0);
}

static struct link anchor_for_size(struct db *db, int64_t node, const struct checkpoint *chain,
                                   uint64_t max_size)
{
    int64_t first = first_row_above(db, node, chain->anchor.seq);
    int64_t rows = chain->head.seq - first + 1;
    uint64_t used = first ? bytes_used(db, node, rows) : 0;

    if (used <= max_size)
        return chain->anchor;

    double share_to_go = 1 - SHRINK_TO * (double)max_size / (double)used;

    db_select(db,
              "SELECT seq, mac FROM audit WHERE node = $1 AND seq >= $2 AND seq < $3"
              " ORDER BY seq LIMIT 1",
              VALUES(int_value(node), int_value(first + (int64_t)(share_to_go * (double)rows)),
                     int_value(chain->head.seq)));

    const struct value *row = db_next(db);

    return row ? (struct link){row[0].number, mac_of(row[1])} : chain->anchor;
}

struct link retention_plan(struct db *db, int64_t node, const struct checkpoint *chain,
                           const struct audit_config *limits, struct signer *signer)
{
    struct link by_age = anchor_for_age(db, node, chain, limits->max_age, signer);
    struct link by_size = anchor_for_size(db, node, chain, limits->max_size);

    return by_age.seq > by_size.seq ? by_age : by_size;
}

bool retention_delete_some(struct db *db, int64_t node, int64_t anchor)
{
    int64_t first = first_row_above(db, node, 0);
    int64_t upto = first && first < anchor - ROWS_TO_DELETE ? first + ROWS_TO_DELETE : anchor;

    db_run(db, "DELETE FROM audit WHERE node = $1 AND seq <= $2",
           VALUES(int_value(node), int_value(upto)));
    db_run(db, "DELETE FROM outcome WHERE node = $1 AND seq <= $2",
           VALUES(int_value(node), int_value(upto)));
    db_run(db, "DELETE FROM summary WHERE node = $1 AND seq <= $2",
           VALUES(int_value(node), int_value(block_end(upto))));
    return upto < anchor;
}
