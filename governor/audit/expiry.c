#include "governor/audit/expiry.h"

#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/gap.h"
#include "governor/audit/removal.h"
#include "governor/audit/row.h"
#include "governor/audit/summary.h"

#define ROWS_TO_EXAMINE 65536
#define ROWS_TO_LOOK_AHEAD 512
#define ROWS_TO_DELETE 2048

/* A row is dated by the wall clock, and one that is this far out of line was dated wrongly. */
#define OUT_OF_LINE ((int64_t)DAY)

struct expiry_walk {
    const struct checkpoint *chain;
    struct signer *signer;
    int64_t now, cutoff, overdue;

    struct chain_link at;
    int64_t rows, last_time;
    struct expiry found, before_found;
    bool is_due, has_ended;
};

/* A row's time counts only if its MAC holds. Otherwise whoever can write to the database could
 * backdate a row, and have retention remove it in good order. */
static bool is_believed(const struct expiry_walk *walk, const struct value *row)
{
    int64_t time = row[ROW_TIME].number;

    return (row[STORED_SEQ].number <= walk->chain->restart.seq ||
            stored_row_follows(walk->signer, walk->at, row)) &&
           time <= walk->now + OUT_OF_LINE && time >= walk->last_time - OUT_OF_LINE;
}

static void examine(struct expiry_walk *walk, const struct value *row)
{
    bool believed = is_believed(walk, row);
    int64_t time = row[ROW_TIME].number;

    if (believed && time >= walk->cutoff) {
        walk->has_ended = true;
        return;
    }
    walk->at = (struct chain_link){row[STORED_SEQ].number, mac_of(row[STORED_MAC])};
    walk->rows++;
    if (!believed)
        return;
    walk->last_time = time;
    walk->is_due |= time < walk->overdue && !value_is(row[ROW_EVENT], EVENT_TRIMMED);
    walk->before_found = walk->found;
    walk->found = (struct expiry){walk->at, walk->rows};
}

static void examine_some(struct expiry_walk *walk, struct db *db, int64_t node)
{
    AUTO(gaps_release) struct gaps gaps = {0};
    int64_t first = first_row_above(db, node, walk->at.seq);
    int64_t upto = MIN(first + ROWS_TO_LOOK_AHEAD, walk->chain->head.seq);

    walk->has_ended = !first || first > upto;
    if (walk->has_ended)
        return;
    if (first > walk->at.seq + 1)
        walk->at = link_at(db, node, walk->chain, first - 1);
    gaps_read(db, node, walk->at.seq, upto, &gaps);
    db_select(db, SELECT_STORED(db, " ORDER BY a.seq"),
              VALUES(int_value(node), int_value(first - 1), int_value(upto)));
    for (const struct value *row; !walk->has_ended && (row = db_next(db));) {
        while (gaps_cross(&gaps, walk->signer, &walk->at))
            continue;
        examine(walk, row);
    }
}

struct expiry expiry_plan(struct db *db, int64_t node, const struct checkpoint *chain,
                          struct signer *signer, uint64_t now, uint64_t max_age)
{
    int64_t cutoff = (int64_t)now - (int64_t)max_age;

    /* Each removal leaves a row, so rows go an hour's worth at a time. */
    struct expiry_walk walk = {chain,
                               signer,
                               (int64_t)now,
                               cutoff,
                               .overdue = cutoff - (int64_t)MIN(max_age / 16, HOUR),
                               .at = chain->anchor};

    while (!walk.has_ended && walk.rows < ROWS_TO_EXAMINE && db->status == 0)
        examine_some(&walk, db, node);

    /* A row that is out of line keeps the one before it, by which that shows. */
    struct expiry plan = walk.rows > walk.found.rows ? walk.before_found : walk.found;

    return walk.is_due ? plan : (struct expiry){0};
}

static void note_owners(struct db *db, int64_t node, int64_t upto)
{
    AUTO(buffer_release) struct buffer owners = {0};
    struct value owner[2];

    db_select(
        db, "SELECT " OWNER_OF_ROW ", max(seq) FROM audit WHERE node = $1 AND seq <= $2 GROUP BY 1",
        VALUES(int_value(node), int_value(upto)));
    for (const struct value *row; (row = db_next(db));)
        values_encode(&owners, row, ARRAY_LEN(owner));
    for (struct cursor each = cursor_of(buffer_slice(&owners));
         values_decode(&each, owner, ARRAY_LEN(owner));)
        removal_note(db, node, owner[0].bytes.len ? owner[0].bytes : SLICE("?"), owner[1].number);
}

bool expiry_delete_some(struct db *db, int64_t node, int64_t anchor)
{
    int64_t first = first_row_above(db, node, 0);
    int64_t upto = first && first < anchor - ROWS_TO_DELETE ? first + ROWS_TO_DELETE : anchor;

    note_owners(db, node, upto);
    removal_delete(db, node, 0, upto);
    removal_forget_endings(db, node, upto);
    db_run(db, "DELETE FROM summary WHERE node = $1 AND seq <= $2",
           VALUES(int_value(node), int_value(block_end(upto))));
    db_run(db, "DELETE FROM receipt WHERE node = $1 AND slot = id AND seq < $2",
           VALUES(int_value(node), int_value(upto)));
    return upto < anchor;
}
