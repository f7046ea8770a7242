#include "governor/store/patrol.h"

#include <sys/param.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "governor/store/state.h"

#define STEP_ROWS "16384"
#define PAGES_IN_ONE_STEP 2048
#define SHORTEST_REST (2 * SECOND)
#define REST_FACTOR 200 /* So it takes half a percent of a processor at most. */

/* A check of a whole table holds back the merging of SQLite's log, so these go by ranges. Reading
 * the last column takes in every page of a row. */
#define RANGE_OF(table, last_column)                                                               \
    "SELECT count(*), max(seq), max(length(" last_column ")) FROM (SELECT seq, " last_column       \
    " FROM " table " WHERE seq > $1 ORDER BY seq LIMIT " STEP_ROWS ")"

static const char *const long_tables[] = {
    RANGE_OF("audit", "mac"),      RANGE_OF("outcome", "mac"), RANGE_OF("summary", "host"),
    RANGE_OF("ended", "outcomes"), RANGE_OF("gap", "mac"),
};

static const char *const short_tables[] = {"meta",    "node",    "record",
                                           "counter", "receipt", "trimmed"};

struct patrol {
    struct job job;
    struct store *store;
    struct alarm next_step;
    int64_t reached[ARRAY_LEN(long_tables)]; /* -1 once this round has read all of it. */
    bool ends_round;
    uint64_t took;
};

static void read_range(struct db *db, const char *sql, int64_t *reached)
{
    db_select(db, sql, VALUES(int_value(*reached)));

    const struct value *row = db_next(db);

    if (row)
        *reached = row[0].number == strtol(STEP_ROWS, NULL, 10) ? row[1].number : -1;
}

/* `part` is a table, or 1 for all of the file up to its first fault. */
static void check_part(struct db *db, const char *part)
{
    AUTO(free) char *sql = xasprintf("PRAGMA quick_check(%s)", part);

    db_select(db, sql, NULL, 0);

    const struct value *row = db_next(db);

    if (row && !slice_equal(row->bytes, SLICE("ok")))
        db_fail(db, EBADMSG, "%s is damaged. Restore it from a backup.", db->target->location);
    while (db_next(db))
        continue;
}

static void read_on(struct patrol *patrol, struct db *db)
{
    for (size_t i = 0; i < ARRAY_LEN(long_tables); i++) {
        if (patrol->reached[i] >= 0)
            read_range(db, long_tables[i], &patrol->reached[i]);
        patrol->ends_round &= patrol->reached[i] < 0;
    }
    for (size_t i = 0; patrol->ends_round && i < ARRAY_LEN(short_tables); i++)
        check_part(db, short_tables[i]);
}

static int take_step(struct job *job, struct db *db)
{
    struct patrol *patrol = (struct patrol *)job;
    uint64_t began = clock_monotonic();

    patrol->ends_round = true;
    db_begin(db, DB_READ);
    if (db_number(db, "PRAGMA page_count", NULL, 0) <= PAGES_IN_ONE_STEP)
        check_part(db, "1");
    else
        read_on(patrol, db);

    int status = db_end(db, &job->error);

    db_close(db); /* Or its cache would stand in for the pages that it read last. */
    patrol->took = clock_monotonic() - began;
    return status;
}

static void after_step(struct job *job)
{
    struct patrol *patrol = (struct patrol *)job;
    struct error *damage = &patrol->store->damage;

    if (job->status == -EBADMSG && !damage->message[0])
        log_error("%s", job->error.message);
    if (job->status == -EBADMSG)
        *damage = job->error;
    else if (job->status == 0)
        damage->message[0] = '\0'; /* It has got past the place. */
    if (patrol->ends_round && job->status == 0)
        memset(patrol->reached, 0, sizeof(patrol->reached));
    alarm_set(&patrol->next_step, MIN(MAX(patrol->took * REST_FACTOR, SHORTEST_REST), MINUTE));
}

static void start_step(void *context)
{
    struct patrol *patrol = context;

    lane_submit(patrol->store->reader, &patrol->job);
}

int patrol_start(struct store *store, sd_event *loop, struct error *error)
{
    struct patrol *patrol = store->patrol = NEW(struct patrol);
    int status = alarm_init(&patrol->next_step, loop, start_step, patrol, error);

    patrol->job = (struct job){take_step, after_step};
    patrol->store = store;
    alarm_set(&patrol->next_step, 0);
    return status;
}

void patrol_stop(struct patrol *patrol)
{
    if (!patrol)
        return;
    alarm_release(&patrol->next_step);
    lane_drain(patrol->store->reader);
    free(patrol);
}
