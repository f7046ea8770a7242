/* Two batches take turns: one fills while the other is written.
 *
 * A batch is written on the loop itself when that cannot block, which spares a lone request two
 * thread switches. Otherwise it goes to the writer's lane. When a batch fails its requests are
 * refused, and wait among the folds to be recorded as such; its outcomes join the next batch. */

#include "common/base/log.h"
#include "governor/audit/row.h"
#include "governor/audit/state.h"

#define COMMIT_DELAY (20 * MSEC)
#define RETRY_DELAY (500 * MSEC)
#define FOLD_INTERVAL SECOND
#define OUTCOMES_AT_ONCE 64 /* So that most commits leave their table's pages alone. */
#define HELD_OUTCOMES_MAX ((size_t)8 * 1024 * 1024) /* Bytes, while the store is away. */

/* An alarm that is set is left alone, so a busy governor sets it once in each delay. */
static void commit_soon(struct audit *audit)
{
    if (!audit->next_commit.due)
        alarm_set(&audit->next_commit, audit_is_failing(audit) ? RETRY_DELAY : COMMIT_DELAY);
}

void queue_row(struct audit *audit, const struct value *row, struct batch_entry entry)
{
    entry.change = audit->change;
    batch_add_row(audit->filling, row, entry);
    commit_soon(audit);
}

void queue_foldable(struct audit *audit, const struct value *row, struct batch_entry entry)
{
    queue_row(audit, folds_offer(&audit->folds, row, clock_monotonic()) ? NULL : row, entry);
    alarm_set(&audit->next_fold, FOLD_INTERVAL);
}

void queue_outcome(struct audit *audit, const struct value *outcome)
{
    batch_add_outcome(&audit->outcomes, outcome);
    if (buffer_len(&audit->outcomes.outcome_seqs) >= (size_t)OUTCOMES_AT_ONCE * OPEN_ENTRY_LEN)
        queue_outcomes(audit);
    commit_soon(audit);
}

void queue_outcomes(struct audit *audit)
{
    batch_move_outcomes(audit->filling, &audit->outcomes);
}

static void queue_count(void *context, const struct value *row)
{
    queue_row(context, row, (struct batch_entry){0});
}

static void flush_folds(struct audit *audit, enum fold_choice choice)
{
    if (audit_is_failing(audit))
        folds_flush_one(&audit->folds, queue_count, audit);
    else
        folds_flush(&audit->folds, choice, clock_monotonic(), queue_count, audit);
}

void queue_folds(struct audit *audit)
{
    flush_folds(audit, FOLDS_ALL);
}

static void on_fold_alarm(void *context)
{
    struct audit *audit = context;

    flush_folds(audit, FOLDS_DUE);
    if (!folds_are_empty(&audit->folds))
        alarm_set(&audit->next_fold, FOLD_INTERVAL);
}

static void keep_for_later(struct audit *audit, struct slice fields)
{
    struct cursor cursor = cursor_of(fields);
    struct value row[ROW_FIELDS];

    values_decode(&cursor, row, ROW_FIELDS);
    if (value_is(row[ROW_EVENT], EVENT_ACTIVITY) && !value_is(row[ROW_VERDICT], "deny")) {
        row[ROW_VERDICT] = string_value("deny");
        row[ROW_REASON] = string_value(refusal_code(REFUSAL_ENFORCEMENT_UNAVAILABLE));
        row[ROW_RULE] = NO_VALUE;
    }
    folds_keep(&audit->folds, row, clock_monotonic());
    alarm_set(&audit->next_fold, FOLD_INTERVAL);
}

static void note_failure(struct audit *audit, struct batch *batch)
{
    struct cursor rows = cursor_of(buffer_slice(&batch->rows));

    if (strcmp(audit->problem.message, batch->job.error.message) != 0)
        log_error("The audit log cannot be written, so all is denied. %s",
                  batch->job.error.message);
    audit->problem = batch->job.error;
    audit->resumed = false;
    if (batch->head.seq > audit->chain.head.seq)
        audit->in_doubt = batch->head;
    if (buffer_len(&batch->outcomes) <= HELD_OUTCOMES_MAX)
        batch_move_outcomes(audit->filling, batch);
    for (const struct batch_entry *entry = batch->entries;
         entry < batch->entries + batch->entry_count; entry++) {
        struct slice fields = cursor_take(&rows, entry->row_len);

        if (fields.len && !entry->change)
            keep_for_later(audit, fields);
    }
}

static void note_success(struct audit *audit, const struct batch *batch)
{
    struct buffer *open = &audit->chain.open;

    if (audit_is_failing(audit))
        log_info("The audit log can be written again.");
    audit->problem.message[0] = '\0';
    audit->commit_count++;
    if (batch->head.seq > audit->chain.head.seq)
        buffer_clear(open);
    else
        buffer_append(open, buffer_slice(&batch->outcome_seqs));
    audit->chain.head = batch->head;
    for (struct cursor ended = cursor_of(buffer_slice(&batch->outcome_seqs)); ended.rest.len;)
        running_remove(&audit->running, (int64_t)cursor_uint(&ended, OPEN_ENTRY_LEN));
}

static void finish_batch(struct audit *audit, struct batch *batch)
{
    uint64_t seq = audit->chain.head.seq;
    int status = batch->job.status < 0 && batch->in_doubt ? -EINPROGRESS : batch->job.status;

    if (status < 0)
        note_failure(audit, batch);
    else if (batch_has_data(batch))
        note_success(audit, batch);
    for (const struct batch_entry *entry = batch->entries;
         entry < batch->entries + batch->entry_count; entry++) {
        bool has_seq = status == 0 && entry_is_written(entry);

        seq += has_seq;
        if (has_seq && entry->awaits_outcome)
            running_set(&audit->running, (int64_t)seq, 0);
        if (entry->stored)
            entry->stored(entry->context, status, has_seq ? seq : 0);
    }
    batch_reset(batch);
    audit->writing = false;
    if (audit->filling->entry_count || batch_has_data(audit->filling))
        commit_soon(audit);
}

static void on_written(struct job *job)
{
    struct audit *audit = ((struct batch *)job)->audit;

    finish_batch(audit, (struct batch *)job);
    if (audit->filling->entry_count)
        audit_commit(audit);
}

static struct batch *take_batch(struct audit *audit)
{
    struct batch *batch = audit->filling;

    audit->filling = &audit->batches[batch == &audit->batches[0]];
    audit->writing = true;
    batch->job.status = 0;
    batch->head = audit->chain.head;
    batch->node = audit->store->self.id;
    batch->flush |= audit->config.sync == AUDIT_SYNC_ALWAYS;
    return batch;
}

static void fail_batch(struct audit *audit, int status, const struct error *error)
{
    struct batch *batch = take_batch(audit);

    batch->job.status = status;
    batch->job.error = *error;
    finish_batch(audit, batch);
}

static void on_resumed(struct audit *audit, int status, const struct error *error)
{
    audit->writing = false;
    if (status < 0)
        fail_batch(audit, status, error);
    else
        audit_commit(audit);
}

static void resume(struct audit *audit)
{
    audit->writing = true;
    resume_chain(audit, on_resumed);
}

void audit_commit(struct audit *audit)
{
    bool has_data = batch_has_data(audit->filling);

    if (audit->writing || (!has_data && !audit->filling->entry_count))
        return;
    if (has_data && !store_available(audit->store)) {
        fail_batch(audit, -ENOTCONN, &audit->store->problem);
    } else if (has_data && !audit->resumed) {
        resume(audit);
    } else {
        struct batch *batch = take_batch(audit);

        if (!has_data || (!batch->flush && lane_try_here(audit->store->writer, &batch->job)))
            finish_batch(audit, batch);
        else
            lane_submit(audit->store->writer, &batch->job);
    }
}

void audit_owe(struct audit *audit, uint64_t seq, uint64_t tokens)
{
    running_set(&audit->running, (int64_t)seq, tokens);
    audit->commit_count++; /* The checkpoint has something new to say. */
}

json_t *audit_take_unfinished(struct audit *audit)
{
    if (!audit->has_resumed_before && !audit->writing && store_available(audit->store))
        resume(audit);
    return TAKE_PTR(audit->unfinished);
}

static void on_commit_alarm(void *context)
{
    queue_outcomes(context);
    audit_commit(context);
}

int queue_start(struct audit *audit, sd_event *loop, struct error *error)
{
    int status = alarm_init(&audit->next_commit, loop, on_commit_alarm, audit, error);

    if (status == 0)
        status = alarm_init(&audit->next_fold, loop, on_fold_alarm, audit, error);
    if (status < 0)
        return status;
    for (struct batch *batch = audit->batches; batch < audit->batches + 2; batch++)
        *batch = (struct batch){.job = {batch_write, on_written},
                                .audit = audit,
                                .signer = audit->signer,
                                .summariser = &audit->summariser,
                                .before = &audit->chain};
    audit->filling = audit->batches;
    if (store_available(audit->store)) {
        resume(audit);
        lane_drain(audit->store->writer);
    }
    return 0;
}

void queue_stop(struct audit *audit)
{
    alarm_release(&audit->next_commit);
    alarm_release(&audit->next_fold);
    if (!audit->filling)
        return;

    /* The callback of a store_write() or of a change may still add a row. */
    store_stop(audit->store);
    folds_flush(&audit->folds, FOLDS_ALL, clock_monotonic(), queue_count, audit);
    do {
        queue_outcomes(audit);
        audit_commit(audit);
        lane_drain(audit->store->writer);
        lane_drain(audit->store->keeper);
    } while (audit->filling->entry_count);
}
