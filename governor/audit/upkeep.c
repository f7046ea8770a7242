/* Twice a second, one round:
 *
 *   keeper's lane   flush; plan retention; write the checkpoint; merge SQLite's log
 *   writer's lane   merge the rest of SQLite's log, so that it starts anew
 *
 * The checkpoint follows the flush, so that after a power cut it is never ahead of the database.
 * Deleting goes on beside the rounds, in steps that take turns with the batches. */

#include "governor/audit/upkeep.h"

#include "common/log.h"
#include "common/memory.h"
#include "governor/audit/retention.h"
#include "governor/audit/state.h"

#define ROUND_INTERVAL (500 * MSEC)
#define RETENTION_INTERVAL (2 * SECOND)
#define MERGE_ABOVE ((size_t)2 * 1024 * 1024)

struct deletion {
    struct job job;
    struct upkeep *upkeep;
    int64_t node, anchor;
    bool more;
};

struct upkeep {
    struct job job; /* The round. */
    struct audit *audit;
    struct signer *signer;
    struct alarm next_round;
    struct error problem;
    uint64_t next_retention, changes_saved;
    int64_t checkpoint_seq, deleted_upto;
    bool stopping;

    /* The round's own. */
    struct checkpoint chain;
    struct audit_config limits;
    int64_t node;
    uint64_t changes;
    bool plan_retention, merge, saved;

    struct deletion deletion;
    bool deleting;
};

static void note_status(struct upkeep *upkeep, const struct job *job)
{
    if (job->status < 0 && strcmp(upkeep->problem.message, job->error.message) != 0) {
        log_error("Upkeep of the audit log failed. %s", job->error.message);
        upkeep->problem = job->error;
    }
}

static int delete_some(struct job *job, struct db *db)
{
    struct deletion *deletion = (struct deletion *)job;

    db_begin(db, DB_WRITE);
    deletion->more = retention_delete_some(db, deletion->node, deletion->anchor);
    return db_end(db, &job->error);
}

static void after_deleting(struct job *job)
{
    struct deletion *deletion = (struct deletion *)job;
    struct upkeep *upkeep = deletion->upkeep;

    note_status(upkeep, job);
    upkeep->deleting = job->status == 0 && deletion->more && !upkeep->stopping;
    if (upkeep->deleting)
        lane_submit(upkeep->audit->store->writer, job);
    else if (job->status == 0 && !deletion->more)
        upkeep->deleted_upto = deletion->anchor;
}

static void delete_if_due(struct upkeep *upkeep)
{
    int64_t anchor = upkeep->audit->chain.anchor.seq;

    if (upkeep->deleting || upkeep->stopping || upkeep->deleted_upto == anchor)
        return;
    upkeep->deleting = true;
    upkeep->deletion = (struct deletion){
        .job = {delete_some, after_deleting}, .upkeep = upkeep, .node = upkeep->node, anchor};
    lane_submit(upkeep->audit->store->writer, &upkeep->deletion.job);
}

static int plan_retention(struct upkeep *upkeep, struct db *db, bool *moved)
{
    db_begin(db, DB_READ);

    struct link anchor =
        retention_plan(db, upkeep->node, &upkeep->chain, &upkeep->limits, upkeep->signer);
    int status = db_end(db, &upkeep->job.error);

    *moved = status == 0 && anchor.seq > upkeep->chain.anchor.seq;
    if (*moved)
        upkeep->chain.anchor = anchor;
    return status;
}

static int save_checkpoint(struct upkeep *upkeep, struct db *db)
{
    struct error *error = &upkeep->job.error;
    int status = db_flush(db, error);

    if (status == 0)
        status =
            checkpoint_save(&upkeep->chain, upkeep->audit->checkpoint_path, upkeep->signer, error);
    upkeep->saved = status == 0;
    return status;
}

static int keep(struct job *job, struct db *db)
{
    struct upkeep *upkeep = (struct upkeep *)job;
    bool moved = false;
    int planned = upkeep->plan_retention ? plan_retention(upkeep, db, &moved) : 0;
    int saved = moved || upkeep->changes != upkeep->changes_saved ? save_checkpoint(upkeep, db) : 0;

    /* In spite of the others' failure, since it may free a full disk. */
    int merged = upkeep->merge ? db_merge_log(db, &job->error) : 0;

    return planned ?: saved ?: merged;
}

static int finish_merge(struct job *job, struct db *db)
{
    int merged = db_merge_log(db, &job->error);

    /* The first write to a merged log restarts it, with a flush: better here than on the loop. */
    db_begin(db, DB_WRITE);
    db_run(db, "UPDATE meta SET revision = revision + 1", NULL, 0);
    return db_end(db, &job->error) ?: merged;
}

static void end_round(struct job *job)
{
    struct upkeep *upkeep = (struct upkeep *)job;

    note_status(upkeep, job);
    alarm_set(&upkeep->next_round, ROUND_INTERVAL);
    delete_if_due(upkeep);
}

static void after_keeping(struct job *job)
{
    struct upkeep *upkeep = (struct upkeep *)job;

    note_status(upkeep, job);
    if (upkeep->saved) {
        upkeep->audit->chain.anchor = upkeep->chain.anchor;
        upkeep->checkpoint_seq = upkeep->chain.head.seq;
        upkeep->changes_saved = upkeep->changes;
    }
    if (upkeep->merge) {
        *job = (struct job){finish_merge, end_round};
        lane_submit(upkeep->audit->store->writer, job);
    } else {
        end_round(job);
    }
}

static void choose_tasks(struct upkeep *upkeep)
{
    const struct audit *audit = upkeep->audit;
    bool working = !upkeep->stopping && store_available(audit->store);
    uint64_t now = clock_monotonic();

    upkeep->changes = audit->commit_count + audit->store->write_count;
    upkeep->merge = working && !store_is_shared(audit->store) &&
                    (lane_log_bytes(audit->store->writer) > MERGE_ABOVE || !audit->resumed);
    upkeep->plan_retention =
        working && now >= upkeep->next_retention && upkeep->deleted_upto == audit->chain.anchor.seq;
    if (upkeep->plan_retention)
        upkeep->next_retention = now + RETENTION_INTERVAL;
}

static void start_round(void *context)
{
    struct upkeep *upkeep = context;
    struct audit *audit = upkeep->audit;

    upkeep->job = (struct job){keep, after_keeping};
    upkeep->node = audit->store->self.id;
    upkeep->limits = audit->config;
    upkeep->saved = false;
    if (!audit->has_checkpoint || !upkeep->node) {
        alarm_set(&upkeep->next_round, ROUND_INTERVAL);
        return;
    }
    choose_tasks(upkeep);
    checkpoint_copy(&upkeep->chain, &audit->chain);
    if (upkeep->changes != upkeep->changes_saved || upkeep->merge || upkeep->plan_retention)
        lane_submit(audit->store->keeper, &upkeep->job);
    else
        end_round(&upkeep->job);
}

int upkeep_start(struct audit *audit, sd_event *loop, struct error *error)
{
    struct upkeep *upkeep = audit->upkeep = NEW(struct upkeep);
    int status = signer_new(audit->key, audit->store->self.uid, &upkeep->signer, error);

    upkeep->audit = audit;
    upkeep->checkpoint_seq = audit->chain.head.seq;
    if (status == 0)
        status = alarm_init(&upkeep->next_round, loop, start_round, upkeep, error);
    alarm_set(&upkeep->next_round, ROUND_INTERVAL);
    return status;
}

void upkeep_stop(struct upkeep *upkeep)
{
    if (!upkeep)
        return;

    struct store *store = upkeep->audit->store;

    upkeep->stopping = true;
    alarm_release(&upkeep->next_round);
    lane_drain(store->keeper);
    lane_drain(store->writer);
    if (upkeep->signer)
        start_round(upkeep);
    lane_drain(store->keeper);
    auto_checkpoint_release(&upkeep->chain);
    signer_free(upkeep->signer);
    free(upkeep);
}

int64_t upkeep_checkpoint_seq(const struct upkeep *upkeep)
{
    return upkeep ? upkeep->checkpoint_seq : 0;
}
