#include "governor/audit/batch.h"

#include "common/base/memory.h"
#include "governor/audit/row.h"
#include "governor/store/records.h"

#define KEPT_BYTES ((size_t)64 * 1024)

void batch_add_row(struct batch *batch, const struct value *row, struct batch_entry entry)
{
    size_t before = buffer_len(&batch->rows);

    if (row)
        values_encode(&batch->rows, row, ROW_FIELDS);
    entry.row_len = buffer_len(&batch->rows) - before;
    if (batch->entry_count == batch->entry_capacity) {
        batch->entry_capacity = batch->entry_capacity * 2 + 16;
        batch->entries = xreallocarray(batch->entries, batch->entry_capacity, sizeof(entry));
    }
    batch->entries[batch->entry_count++] = entry;
}

void batch_add_outcome(struct batch *batch, const struct value *outcome)
{
    values_encode(&batch->outcomes, outcome, OUTCOME_FIELDS);
    buffer_append_uint(&batch->outcome_seqs, outcome[OUTCOME_SEQ].number, OPEN_ENTRY_LEN);
}

static void move_bytes(struct buffer *to, struct buffer *from)
{
    buffer_append(to, buffer_slice(from));
    buffer_clear(from);
}

void batch_move_outcomes(struct batch *to, struct batch *from)
{
    move_bytes(&to->outcomes, &from->outcomes);
    move_bytes(&to->outcome_seqs, &from->outcome_seqs);
}

bool batch_has_data(const struct batch *batch)
{
    return buffer_len(&batch->rows) || buffer_len(&batch->outcomes) || batch->change_count;
}

static void write_outcomes(struct batch *batch, struct db *db)
{
    enum { NODE = OUTCOME_FIELDS, MAC, COLUMNS };
    struct cursor cursor = cursor_of(buffer_slice(&batch->outcomes));
    struct value columns[COLUMNS] = {[NODE] = int_value(batch->node)};
    struct db_series insert;

    /* A batch that seemed to fail may have stored the outcome already. */
    db_series_start(db, &insert,
                    "INSERT INTO outcome (" OUTCOME_COLUMNS ", node, mac)"
                    " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)"
                    " ON CONFLICT DO NOTHING");

    while (values_decode(&cursor, columns, OUTCOME_FIELDS)) {
        struct mac mac = sign_outcome(batch->signer, columns);

        columns[MAC] = mac_value(&mac);
        db_series_run(db, &insert, columns, COLUMNS);
    }

    /* Outcomes are keyed by their rows, so only this list tells a follower which are new. */
    db_run(db,
           "INSERT INTO ended VALUES (coalesce((SELECT seq FROM ended WHERE node = $1"
           " ORDER BY seq DESC LIMIT 1), 0) + 1, $1, $2, $3)",
           VALUES(columns[NODE], int_value(batch->head.seq),
                  blob_value(buffer_slice(&batch->outcome_seqs))));
}

static int write_change(const struct batch *batch, const struct pending_change *change,
                        struct db *db)
{
    const struct value receipt[] = {int_value(batch->node), string_value(change->slot),
                                    string_value(change->id), int_value(batch->head.seq)};

    if (change->id &&
        db_number(db, "SELECT count(*) FROM receipt WHERE node = $1 AND slot = $2 AND id = $3",
                  receipt, 3))
        return -EALREADY;
    if (buffer_len(&change->records) && !records_write(db, buffer_slice(&change->records)))
        return -ESTALE;
    if (change->id)
        db_run(db,
               "INSERT INTO receipt VALUES ($1, $2, $3, $4) ON CONFLICT (node, slot)"
               " DO UPDATE SET id = excluded.id, seq = excluded.seq",
               receipt, ARRAY_LEN(receipt));
    return 0;
}

static void write_rows(struct batch *batch, struct db *db)
{
    enum { NODE = ROW_FIELDS, SEQ, CLOSES, MAC, COLUMNS };
    AUTO(buffer_release) struct buffer closes = {0};
    struct cursor cursor = cursor_of(buffer_slice(&batch->rows));
    struct value columns[COLUMNS] = {[NODE] = int_value(batch->node)};
    struct db_series insert;

    db_series_start(db, &insert,
                    "INSERT INTO audit (" ROW_COLUMNS ", node, seq, closes, mac)"
                    " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13,"
                    " $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26)");

    closes_append(&closes, buffer_slice(&batch->before->open), batch->head.seq + 1);
    closes_append(&closes, buffer_slice(&batch->outcome_seqs), batch->head.seq + 1);
    columns[CLOSES] = blob_value(buffer_slice(&closes));
    for (size_t i = 0; i < batch->entry_count; i++) {
        struct slice fields = cursor_take(&cursor, batch->entries[i].row_len);

        if (!entry_is_written(&batch->entries[i]))
            continue;
        values_decode(&(struct cursor){fields}, columns, ROW_FIELDS);
        batch->head = sign_row(batch->signer, batch->head, fields, columns[CLOSES]);
        columns[SEQ] = int_value(batch->head.seq);
        columns[MAC] = mac_value(&batch->head.mac);
        db_series_run(db, &insert, columns, COLUMNS);
        summariser_add(batch->summariser, db, batch->node, batch->head.seq, columns);
        columns[CLOSES] = NO_VALUE;
    }
}

int batch_write(struct job *job, struct db *db)
{
    struct batch *batch = (struct batch *)job;

    batch->head = batch->before->head;
    db_begin(db, DB_WRITE);
    if (buffer_len(&batch->outcomes))
        write_outcomes(batch, db);
    for (size_t i = 0; i < batch->change_count; i++)
        batch->changes[i]->status = write_change(batch, batch->changes[i], db);
    if (buffer_len(&batch->rows))
        write_rows(batch, db);

    bool sent =
        db->status == 0 && db_is_shared(db); /* A server may commit, and not get to say so. */
    int status = db_end(db, &job->error);

    batch->in_doubt = sent || status == 0;
    return status == 0 && batch->flush ? db_flush(db, &job->error) : status;
}

static void empty(struct buffer *buffer)
{
    if (buffer->capacity > KEPT_BYTES)
        buffer_release(buffer);
    else
        buffer_clear(buffer);
}

void batch_reset(struct batch *batch)
{
    empty(&batch->rows);
    empty(&batch->outcomes);
    empty(&batch->outcome_seqs);
    batch->entry_count = 0;
    free(TAKE_PTR(batch->changes));
    batch->change_count = 0;
    batch->flush = batch->in_doubt = false;
}

void batch_release(struct batch *batch)
{
    buffer_release(&batch->rows);
    buffer_release(&batch->outcomes);
    buffer_release(&batch->outcome_seqs);
    free(batch->entries);
}
