#include "governor/audit/retention.h"

#include <sys/param.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "governor/audit/expiry.h"
#include "governor/audit/row.h"
#include "governor/audit/state.h"
#include "governor/audit/thinning.h"
#include "governor/audit/upkeep.h"

#define INTERVAL (2 * SECOND)
#define SHORT_INTERVAL (200 * MSEC) /* While there is more to do. */

/* Parts of `max_size`. The store also holds tokens and usage, which must not crowd the log out. */
#define SHRINK_TO 0.9
#define LEFT_TO_ROWS 0.5
#define LEAST_WORTH_REMOVING 0.02

/* PostgreSQL gives no size for one node's rows, so recent ones stand for all. The constant covers
 * an outcome and the keys of both. */
#define SHARED_BYTES_PER_ROW                                                                       \
    "SELECT CAST(avg(size) + 200 AS BIGINT) FROM (SELECT pg_column_size(audit) AS size"            \
    " FROM audit WHERE node = $1 ORDER BY seq DESC LIMIT 200) AS recent"

typedef void (*step_fn)(struct retention *retention, struct db *db);
typedef void (*then_fn)(struct retention *retention);

struct retention {
    struct job job;
    struct audit *audit;
    struct signer *signer;
    struct alarm next_survey;
    struct error problem;
    struct chain_link anchor;
    int64_t deleted_upto;
    bool stopping;

    /* The step that is under way, on a lane, and what follows it on the loop. */
    enum db_mode mode;
    step_fn step;
    then_fn then;
    bool more;

    /* As of the survey. */
    struct checkpoint chain;
    struct audit_config limits;
    int64_t node;
    uint64_t now, began, bytes_used;
    int64_t rows_in_gaps; /* -1 until they are counted again. */

    struct expiry expiry;
    struct census census;
    struct thinning thinning;
};

static void rest(struct retention *retention, uint64_t delay)
{
    census_release(&retention->census);
    thinning_release(&retention->thinning);
    alarm_set(&retention->next_survey, delay);
}

static void go_on(void *context, int status, const struct error *error)
{
    struct retention *retention = context;

    if (status < 0 && strcmp(retention->problem.message, error->message) != 0)
        log_error("Old rows cannot be removed from the audit log. %s", error->message);
    if (status < 0)
        retention->problem = *error;
    if (status < 0 || retention->stopping)
        rest(retention, INTERVAL);
    else
        retention->then(retention);
}

static int work(struct job *job, struct db *db)
{
    struct retention *retention = (struct retention *)job;

    db_begin(db, retention->mode);
    retention->step(retention, db);
    return db_end(db, &job->error);
}

static void after_work(struct job *job)
{
    go_on(job, job->status, &job->error);
}

static void run(struct retention *retention, enum db_mode mode, step_fn step, then_fn then)
{
    const struct store *store = retention->audit->store;

    retention->job = (struct job){work, after_work};
    retention->mode = mode;
    retention->step = step;
    retention->then = then;
    lane_submit(mode == DB_WRITE ? store->writer : store->keeper, &retention->job);
}

static void finish(struct retention *retention, uint64_t delay)
{
    retention->problem.message[0] = '\0';
    rest(retention, delay);
}

/* Takes over `fields`. */
static void add_row(struct retention *retention, const char *limit, int64_t rows, json_t *fields)
{
    AUTO(json_decref)
    json_t *row = json_pack("{s:s, s:s, s:I}", "event", EVENT_TRIMMED, "limit", limit, "rows",
                            (json_int_t)rows);

    json_object_update_new(row, fields);
    audit_event(retention->audit, row);
}

static void plan_block(struct retention *retention, struct db *db)
{
    retention->more = thinning_plan(&retention->thinning, &retention->census, db, retention->node,
                                    &retention->chain, retention->signer);
}

static void write_block(struct retention *retention, struct db *db)
{
    thinning_write(&retention->thinning, db, retention->node, &retention->audit->summariser);
    retention->rows_in_gaps = -1;
}

static void thin(struct retention *retention);

static void after_planning(struct retention *retention)
{
    if (!retention->more)
        finish(retention, INTERVAL);
    else if (retention->thinning.made.count)
        run(retention, DB_WRITE, write_block, thin);
    else
        thin(retention);
}

static void thin(struct retention *retention)
{
    run(retention, DB_READ, plan_block, after_planning);
}

static void report_thinning(struct retention *retention)
{
    struct hashmap_walk walk = {0};

    audit_change_begin(retention->audit, &(struct audit_change){.flush = true});
    for (struct hashmap_entry *entry; (entry = hashmap_next(&retention->census.holdings, &walk));) {
        const struct holding *holding = entry->value;

        if (holding->rows_to_go)
            add_row(retention, "max_size", holding->rows_to_go,
                    json_pack("{s:o, s:I}", holding->is_operator ? "operator" : "of_event",
                              text_to_json(slice_of(entry->key)), "first_seq",
                              (json_int_t)holding->first_seq));
    }
    retention->then = thin;
    audit_change_end(retention->audit, go_on, retention);
}

static void count_some(struct retention *retention, struct db *db)
{
    retention->more = census_count_some(&retention->census, db, retention->node);
}

static void after_counting(struct retention *retention)
{
    double limit = (double)retention->limits.max_size, held = (double)retention->census.bytes;
    double fits =
        MAX(held * SHRINK_TO * limit / (double)retention->bytes_used, LEFT_TO_ROWS * limit);

    if (retention->more) {
        run(retention, DB_READ, count_some, after_counting);
    } else if (held - fits < LEAST_WORTH_REMOVING * limit) {
        finish(retention, MAX(INTERVAL, 100 * (clock_monotonic() - retention->began)));
    } else {
        census_share_out(&retention->census, (int64_t)fits);
        retention->thinning = (struct thinning){.upto = retention->census.upto};
        report_thinning(retention);
    }
}

static void move_anchor(struct retention *retention)
{
    retention->anchor = retention->expiry.anchor;
    finish(retention, SHORT_INTERVAL);
}

static void report_expiry(struct retention *retention)
{
    audit_change_begin(retention->audit, &(struct audit_change){0});
    add_row(retention, "max_age", retention->expiry.rows,
            json_pack("{s:I, s:I}", "first_seq", (json_int_t)retention->chain.anchor.seq + 1,
                      "last_seq", (json_int_t)retention->expiry.anchor.seq));
    retention->then = move_anchor;
    audit_change_end(retention->audit, go_on, retention);
}

static uint64_t bytes_used(struct retention *retention, struct db *db)
{
    const struct checkpoint *chain = &retention->chain;

    if (db_is_shared(db)) {
        if (retention->rows_in_gaps < 0)
            retention->rows_in_gaps = gaps_count_rows(db, retention->node, chain->anchor.seq);
        return MAX(chain->head.seq - chain->anchor.seq - retention->rows_in_gaps, 0) *
               db_number(db, SHARED_BYTES_PER_ROW, VALUES(int_value(retention->node)));
    }

    int64_t pages = db_number(db, "PRAGMA page_count", NULL, 0);

    pages -= db_number(db, "PRAGMA freelist_count", NULL, 0);
    return pages * db_number(db, "PRAGMA page_size", NULL, 0);
}

static void survey(struct retention *retention, struct db *db)
{
    retention->expiry = expiry_plan(db, retention->node, &retention->chain, retention->signer,
                                    retention->now, retention->limits.max_age);
    retention->bytes_used = bytes_used(retention, db);
    if (db->status < 0)
        retention->rows_in_gaps = -1;
}

static void after_surveying(struct retention *retention)
{
    if (retention->expiry.rows) {
        report_expiry(retention);
    } else if (retention->bytes_used > retention->limits.max_size) {
        /* The checkpoint's own row stays, or nothing could be compared with it. */
        retention->census = (struct census){retention->chain.anchor.seq,
                                            upkeep_checkpoint_seq(retention->audit->upkeep) - 1};
        run(retention, DB_READ, count_some, after_counting);
    } else {
        finish(retention, INTERVAL);
    }
}

static void delete_some(struct retention *retention, struct db *db)
{
    retention->more = expiry_delete_some(db, retention->node, retention->chain.anchor.seq);
    retention->rows_in_gaps = -1;
}

static void after_deleting(struct retention *retention)
{
    if (retention->more) {
        run(retention, DB_WRITE, delete_some, after_deleting);
        return;
    }
    retention->deleted_upto = retention->chain.anchor.seq;
    finish(retention, SHORT_INTERVAL);
}

static void start(void *context)
{
    struct retention *retention = context;
    const struct audit *audit = retention->audit;

    if (!audit->has_resumed_before || !store_available(audit->store) ||
        retention->anchor.seq > audit->chain.anchor.seq) {
        rest(retention, SHORT_INTERVAL);
        return;
    }
    checkpoint_copy(&retention->chain, &audit->chain);
    retention->limits = audit->config;
    retention->node = audit->store->self.id;
    retention->now = store_sure_time(audit->store);
    retention->began = clock_monotonic();
    if (retention->deleted_upto < audit->chain.anchor.seq)
        run(retention, DB_WRITE, delete_some, after_deleting);
    else
        run(retention, DB_READ, survey, after_surveying);
}

int retention_start(struct audit *audit, sd_event *loop, struct error *error)
{
    struct retention *retention = audit->retention = NEW(struct retention);
    int status = signer_new(audit->key, audit->store->self.uid, &retention->signer, error);

    retention->audit = audit;
    retention->anchor = audit->chain.anchor;
    retention->rows_in_gaps = -1;
    if (status == 0)
        status = alarm_init(&retention->next_survey, loop, start, retention, error);
    alarm_set(&retention->next_survey, 500 * MSEC);
    return status;
}

void retention_stop(struct retention *retention)
{
    if (!retention)
        return;
    retention->stopping = true;
    alarm_release(&retention->next_survey);
}

void retention_free(struct retention *retention)
{
    if (!retention)
        return;
    auto_checkpoint_release(&retention->chain);
    signer_free(retention->signer);
    free(retention);
}

struct chain_link retention_anchor(const struct retention *retention)
{
    return retention->anchor;
}

const char *retention_problem(const struct retention *retention)
{
    return retention ? retention->problem.message : "";
}
