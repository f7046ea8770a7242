#include "governor/audit/census.h"

#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/removal.h"
#include "governor/audit/row.h"

#define ROWS_TO_COUNT 32768

/* The constant covers the short fields, the MACs and an outcome. */
#define BYTES_OF_ROW                                                                               \
    "200 + coalesce(length(host), 0) + coalesce(length(target), 0) + coalesce(length(detail), 0)"

bool census_count_some(struct census *census, struct db *db, int64_t node)
{
    enum { OWNER, ROWS, BYTES, FIRST_SEQ, WITH_OPERATOR };
    int64_t first = first_row_above(db, node, census->after);
    int64_t upto = first ? MIN(first, census->upto - ROWS_TO_COUNT) + ROWS_TO_COUNT : census->upto;

    db_select(db,
              "SELECT " OWNER_OF_ROW ", count(*), CAST(sum(" BYTES_OF_ROW ") AS BIGINT), min(seq),"
              " count(operator) FROM audit WHERE node = $1 AND seq > $2 AND seq <= $3 GROUP BY 1",
              VALUES(int_value(node), int_value(census->after), int_value(upto)));
    for (const struct value *row; (row = db_next(db));) {
        struct holding *holding = hashmap_get(&census->holdings, row[OWNER].bytes);

        if (!holding) {
            hashmap_put(&census->holdings, row[OWNER].bytes, holding = NEW(struct holding));
            holding->first_seq = row[FIRST_SEQ].number;
        }
        holding->rows += row[ROWS].number;
        holding->bytes += row[BYTES].number;
        holding->is_operator |= row[WITH_OPERATOR].number > 0;
        census->bytes += row[BYTES].number;
    }
    census->after = upto;
    return upto < census->upto;
}

static int64_t bytes_left(const struct census *census, int64_t level)
{
    struct hashmap_walk walk = {0};
    int64_t left = 0;

    for (struct hashmap_entry *entry; (entry = hashmap_next(&census->holdings, &walk));)
        left += MIN(((const struct holding *)entry->value)->bytes, level);
    return left;
}

void census_share_out(struct census *census, int64_t bytes)
{
    struct hashmap_walk walk = {0};
    int64_t level = 0;

    for (int64_t step = INT64_C(1) << 56; step; step /= 2)
        if (bytes_left(census, level + step) <= bytes)
            level += step;
    for (struct hashmap_entry *entry; (entry = hashmap_next(&census->holdings, &walk));) {
        struct holding *holding = entry->value;

        if (holding->bytes > level)
            holding->rows_to_go = holding->rows - (int64_t)((double)holding->rows * (double)level /
                                                            (double)holding->bytes);
    }
}

void census_release(struct census *census)
{
    hashmap_clear(&census->holdings, free);
    *census = (struct census){0};
}
