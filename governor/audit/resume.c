/* Where the chain goes on, at the start and after a failure.
 *
 * A database that is ahead of what the governor knows holds rows from just before a crash, or from
 * a commit whose answer was lost: the chain goes on from its last row. A database that is behind
 * has lost rows. The chain then goes on from the known head, so that the gap stays for good.
 *
 * The first time, it also finds the requests that an earlier governor left without an outcome. */

#include <inttypes.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "governor/audit/row.h"
#include "governor/audit/state.h"

struct resumption {
    struct job job;
    struct audit *audit; /* The thread reads only what stays still while `writing` is set. */
    struct node node;
    void (*done)(struct audit *audit, int status, const struct error *error);

    struct chain_link stored_head;
    struct buffer refused; /* Rows that say `allow`, of requests that were told otherwise. */
    json_t *unfinished;
};

static void read_head(struct resumption *resumption, struct db *db)
{
    const struct value *row;

    db_select(db, "SELECT seq, mac FROM audit WHERE node = $1 ORDER BY seq DESC LIMIT 1",
              VALUES(int_value(resumption->node.id)));
    if ((row = db_next(db)))
        resumption->stored_head = (struct chain_link){row[0].number, mac_of(row[1])};
}

static void read_refused(struct resumption *resumption, struct db *db)
{
    const struct audit *audit = resumption->audit;

    if (!audit->in_doubt.seq ||
        !mac_matches(audit->in_doubt.mac, mac_value(&resumption->stored_head.mac)))
        return;
    db_select(db, "SELECT seq FROM audit WHERE node = $1 AND seq > $2 AND verdict <> 'deny'",
              VALUES(int_value(resumption->node.id), int_value(audit->chain.head.seq)));
    for (const struct value *row; (row = db_next(db));)
        values_encode(&resumption->refused, row, 1);
}

static void add_unfinished(struct resumption *resumption, struct db *db, int64_t after,
                           int64_t upto, uint64_t owed)
{
    db_select(db, SELECT_STORED(db, " AND verdict <> 'deny' AND o.seq IS NULL"),
              VALUES(int_value(resumption->node.id), int_value(after), int_value(upto)));
    for (const struct value *stored; (stored = db_next(db));) {
        AUTO(json_decref) json_t *row = stored_to_json(stored, &resumption->node);

        json_object_set_new(row, "owed", json_integer((json_int_t)owed));
        if (stored_awaits_outcome(stored))
            json_array_append(resumption->unfinished, row);
    }
}

static void read_unfinished(struct resumption *resumption, struct db *db)
{
    const struct checkpoint *chain = &resumption->audit->chain;

    for (struct cursor list = cursor_of(buffer_slice(&chain->running)); list.rest.len;) {
        int64_t seq = (int64_t)cursor_uint(&list, RUNNING_FIELD_LEN);

        add_unfinished(resumption, db, seq - 1, seq, cursor_uint(&list, RUNNING_FIELD_LEN));
    }
    if (resumption->audit->has_checkpoint)
        add_unfinished(resumption, db, chain->head.seq, resumption->stored_head.seq, 0);
}

static int work(struct job *job, struct db *db)
{
    struct resumption *resumption = (struct resumption *)job;
    const struct audit *audit = resumption->audit;

    db_begin(db, DB_READ);
    read_head(resumption, db);
    read_refused(resumption, db);
    if (resumption->unfinished)
        read_unfinished(resumption, db);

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

static void adopt_unfinished(struct audit *audit, json_t *rows)
{
    const json_t *row;
    size_t i;

    json_array_foreach(rows, i, row)
        running_set(&audit->running, json_number_at(row, "seq"), json_number_at(row, "owed"));
    buffer_release(&audit->chain.running);
    audit->unfinished = rows;
    audit->has_resumed_before = true;
}

static void adopt(struct audit *audit, struct resumption *resumption)
{
    struct checkpoint *chain = &audit->chain;
    struct chain_link stored = resumption->stored_head;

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
    if (resumption->unfinished)
        adopt_unfinished(audit, TAKE_PTR(resumption->unfinished));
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
    json_decref(resumption->unfinished);
    resumption->done(resumption->audit, job->status, &job->error);
}

void resume_chain(struct audit *audit,
                  void (*done)(struct audit *audit, int status, const struct error *error))
{
    struct resumption *resumption = NEW(struct resumption);

    *resumption =
        (struct resumption){.job = {work, finish},
                            .audit = audit,
                            .node = audit->store->self,
                            .done = done,
                            .unfinished = audit->has_resumed_before ? NULL : json_array()};
    lane_submit(audit->store->writer, &resumption->job);
}
