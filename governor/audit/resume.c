/* Where the chain goes on, at the start and after a failure.
 *
 * A database that is ahead of what the governor knows holds rows from just before a crash, or from
 * a commit whose answer was lost: the chain goes on from its last row. A database that is behind
 * has lost rows. The chain then goes on from the known head, so that the gap stays for good. */

#include <inttypes.h>
#include <stdio.h>

#include "common/log.h"
#include "common/memory.h"
#include "governor/audit/row.h"
#include "governor/audit/state.h"

struct resumption {
    struct job job;
    struct audit *audit; /* The thread reads only what stays still while `writing` is set. */
    int64_t node;
    void (*done)(struct audit *audit, int status, const struct error *error);

    struct link stored_head;
    struct buffer refused; /* Rows that say `allow`, of requests that were told otherwise. */
    char last_append[APPEND_ID_MAX + 1];
};

static void read_head(struct resumption *resumption, struct db *db)
{
    const struct value *row;

    db_select(db, "SELECT seq, mac FROM audit WHERE node = $1 ORDER BY seq DESC LIMIT 1",
              VALUES(int_value(resumption->node)));
    if ((row = db_next(db)))
        resumption->stored_head = (struct link){row[0].number, mac_of(row[1])};
    db_select(db, "SELECT last_append FROM node WHERE id = $1",
              VALUES(int_value(resumption->node)));
    if ((row = db_next(db)))
        snprintf(resumption->last_append, sizeof(resumption->last_append), "%.*s",
                 SLICE_ARG(row->bytes));
}

static void read_refused(struct resumption *resumption, struct db *db)
{
    const struct audit *audit = resumption->audit;

    if (!audit->in_doubt.seq ||
        !mac_matches(audit->in_doubt.mac, mac_value(&resumption->stored_head.mac)))
        return;
    db_select(db, "SELECT seq FROM audit WHERE node = $1 AND seq > $2 AND verdict <> 'deny'",
              VALUES(int_value(resumption->node), int_value(audit->chain.head.seq)));
    for (const struct value *row; (row = db_next(db));)
        values_encode(&resumption->refused, row, 1);
}

static int work(struct job *job, struct db *db)
{
    struct resumption *resumption = (struct resumption *)job;
    const struct audit *audit = resumption->audit;

    db_begin(db, DB_READ);
    read_head(resumption, db);
    read_refused(resumption, db);

    int status = db_end(db, &job->error);

    if (status < 0 || audit->has_checkpoint)
        return status;

    /* Before any row is added, or a crash would look like a lost checkpoint. */
    struct checkpoint first = {.head = resumption->stored_head, .restart = resumption->stored_head};

    return checkpoint_save(&first, audit->checkpoint_path, audit->signer, &job->error);
}

static void correct_refused(struct audit *audit, struct slice seqs)
{
    const struct frame_outcome refused = {.refusal = REFUSAL_ENFORCEMENT_UNAVAILABLE};
    struct cursor cursor = cursor_of(seqs);

    for (struct value seq; values_decode(&cursor, &seq, 1);)
        audit_outcome(audit, seq.number, PATH_CONNECT, &refused, (struct token_counts){0});
}

static void adopt(struct audit *audit, const struct resumption *resumption)
{
    struct checkpoint *chain = &audit->chain;
    struct link stored = resumption->stored_head;

    if (!audit->has_checkpoint && stored.seq) {
        log_error("%s is missing or does not match the key. Rows up to %" PRId64
                  " can no longer be verified.",
                  audit->checkpoint_path, stored.seq);
        chain->restart = stored;
    }
    if (stored.seq > chain->head.seq) {
        chain->head = stored;
        buffer_release(&chain->open);
    } else if (stored.seq < chain->head.seq && chain->anchor.seq < chain->head.seq &&
               !audit_is_failing(audit)) {
        log_error("The audit log ends at row %" PRId64 ", but once reached row %" PRId64
                  ". Run `tower log --verify`.",
                  stored.seq, chain->head.seq);
    }
    if (!audit->last_append[0])
        memcpy(audit->last_append, resumption->last_append, sizeof(audit->last_append));
    correct_refused(audit, buffer_slice(&resumption->refused));
    audit->has_checkpoint = audit->resumed = true;
    audit->commit_count++;
}

static void finish(struct job *job)
{
    AUTO(free) struct resumption *resumption = (struct resumption *)job;

    if (job->status == 0)
        adopt(resumption->audit, resumption);
    buffer_release(&resumption->refused);
    resumption->done(resumption->audit, job->status, &job->error);
}

void resume_chain(struct audit *audit,
                  void (*done)(struct audit *audit, int status, const struct error *error))
{
    struct resumption *resumption = NEW(struct resumption);

    *resumption = (struct resumption){
        .job = {work, finish}, .audit = audit, .node = audit->store->self.id, .done = done};
    lane_submit(audit->store->writer, &resumption->job);
}
