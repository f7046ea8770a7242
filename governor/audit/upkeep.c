/* Twice a second, one round:
 *
 *   keeper's lane   flush; write the checkpoint; merge SQLite's log
 *   writer's lane   merge the rest of SQLite's log, so that it starts anew
 *
 * The checkpoint follows the flush, so that after a power cut it is never ahead of the database. */

#include "governor/audit/upkeep.h"

#include "common/base/log.h"
#include "common/base/memory.h"
#include "governor/audit/retention.h"
#include "governor/audit/state.h"

#define ROUND_INTERVAL (500 * MSEC)
#define MERGE_ABOVE ((size_t)2 * 1024 * 1024)

struct upkeep {
    struct job job; /* The round. */
    struct audit *audit;
    struct signer *signer;
    struct alarm next_round;
    struct error problem;
    uint64_t changes_saved;
    int64_t checkpoint_seq;
    bool stopping;

    /* The round's own. */
    struct checkpoint chain;
    uint64_t changes;
    bool merge, saved;
};

static void note_status(struct upkeep *upkeep, const struct job *job)
{
    if (job->status < 0 && strcmp(upkeep->problem.message, job->error.message) != 0) {
        log_error("Upkeep of the audit log failed. %s", job->error.message);
        upkeep->problem = job->error;
    }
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
    int saved = upkeep->changes != upkeep->changes_saved ? save_checkpoint(upkeep, db) : 0;

    /* In spite of a failure, since it may free a full disk. */
    int merged = upkeep->merge ? db_merge_log(db, &job->error) : 0;

    return saved ?: merged;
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
}

static void after_keeping(struct job *job)
{
    struct upkeep *upkeep = (struct upkeep *)job;

    note_status(upkeep, job);
    if (job->status == 0)
        upkeep->problem.message[0] = '\0';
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

static void start_round(void *context)
{
    struct upkeep *upkeep = context;
    struct audit *audit = upkeep->audit;
    struct store *store = audit->store;

    upkeep->job = (struct job){keep, after_keeping};
    upkeep->saved = false;
    upkeep->changes =
        audit->commit_count + store->write_count + retention_anchor(audit->retention).seq;
    upkeep->merge = !upkeep->stopping && !store_is_shared(store) && store_available(store) &&
                    (lane_log_bytes(store->writer) > MERGE_ABOVE || !audit->resumed);

    /* Until then the rows that wait for an outcome are known only to the last checkpoint. */
    if (!audit->has_resumed_before ||
        (upkeep->changes == upkeep->changes_saved && !upkeep->merge)) {
        alarm_set(&upkeep->next_round, ROUND_INTERVAL);
        return;
    }
    checkpoint_copy(&upkeep->chain, &audit->chain);
    upkeep->chain.anchor = retention_anchor(audit->retention);
    running_pack(&audit->running, &upkeep->chain.running);
    lane_submit(store->keeper, &upkeep->job);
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

const char *upkeep_problem(const struct upkeep *upkeep)
{
    return upkeep ? upkeep->problem.message : "";
}
