#include "governor/audit/transfer.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "governor/access/tokens.h"
#include "governor/audit/gap.h"
#include "governor/audit/row.h"
#include "governor/audit/summary.h"
#include "governor/store/records.h"
#include "governor/store/state.h"

#define PATIENCE (30 * SECOND)
#define PROGRESS_INTERVAL (2 * SECOND)

struct copier {
    struct db from, to;
    int64_t from_node, to_node;
    uint64_t next_progress;
    struct revisions imported;
};

static void show_progress(struct copier *copier, const char *table, int64_t copied, int64_t total)
{
    if (clock_monotonic() < copier->next_progress)
        return;
    copier->next_progress = clock_monotonic() + PROGRESS_INTERVAL;
    fprintf(stderr, "Copying %s: %" PRId64 " of %" PRId64 " rows\n", table, copied, total);
}

static size_t count_columns(const char *columns)
{
    size_t count = 1;

    for (const char *at = columns; (at = strchr(at, ',')); at++)
        count++;
    return count;
}

/* Replaces whatever an earlier attempt left. Gives the number of rows. */
static int64_t copy_table(struct copier *copier, const char *table, const char *columns)
{
    AUTO(free) char *count = xasprintf("SELECT count(*) FROM %s", table);
    AUTO(free) char *clear = xasprintf("DELETE FROM %s WHERE node = $1", table);
    AUTO(free) char *select = xasprintf("SELECT %s FROM %s WHERE node = $1", columns, table);
    AUTO(buffer_release) struct buffer insert = {0};
    size_t width = count_columns(columns);
    int64_t total = db_number(&copier->from, count, NULL, 0), copied = 0;

    buffer_printf(&insert, "INSERT INTO %s (node, %s) VALUES (%" PRId64, table, columns,
                  copier->to_node);
    for (size_t i = 1; i <= width; i++)
        buffer_printf(&insert, ", $%zu", i);
    buffer_append(&insert, SLICE(")"));

    db_run(&copier->to, clear, VALUES(int_value(copier->to_node)));
    db_select(&copier->from, select, VALUES(int_value(copier->from_node)));
    for (const struct value *row; copier->to.status == 0 && (row = db_next(&copier->from));) {
        db_run(&copier->to, buffer_string(&insert), row, width);
        show_progress(copier, table, ++copied, total);
    }
    return copied;
}

static void copy_counters(struct copier *copier)
{
    AUTO(buffer_release) struct buffer shares = {0};

    db_select(&copier->from, "SELECT key, amount, expires FROM counter WHERE node = $1",
              VALUES(int_value(copier->from_node)));
    for (const struct value *row; (row = db_next(&copier->from));)
        values_encode(&shares, row, 3);
    tally_write(&copier->to, copier->to_node, buffer_slice(&shares));
}

struct sorting {
    struct tokens tokens;
    struct buffer records;
};

static void sort_record(void *context, const struct record *record)
{
    struct sorting *sorting = context;

    if (!strcmp(record->kind, TOKEN_KIND) || !strcmp(record->kind, REVOCATION_KIND))
        tokens_apply(&sorting->tokens, record);
    else
        records_pack(&sorting->records, record);
}

/* An operator's revocation goes into each of its tokens here. There it would hit other hosts' too.
 */
static size_t copy_records(struct copier *copier)
{
    AUTO(buffer_release) struct buffer stored = {0};
    struct sorting sorting = {0};

    records_read(&copier->from, 0, 0, &stored);
    records_report(buffer_slice(&stored), &(struct store_watcher){&sorting, sort_record});
    for (const struct token *token = sorting.tokens.oldest; token; token = token->newer) {
        struct record record = token_to_record(token);

        records_pack(&sorting.records, &record);
        json_decref(record.value);
    }

    size_t count = records_import(&copier->to, buffer_slice(&sorting.records), &copier->imported);
    AUTO(free) char *after = xasprintf("%" PRId64, copier->imported.after);

    db_run(
        &copier->to, "INSERT INTO receipt VALUES ($1, 'import', $2, $3)",
        VALUES(int_value(copier->to_node), string_value(after), int_value(copier->imported.upto)));
    buffer_release(&sorting.records);
    tokens_release(&sorting.tokens);
    return count;
}

/* Rows that this host wrote straight to PostgreSQL exist nowhere else. */
static void refuse_to_overwrite(struct copier *copier)
{
    db_select(&copier->to, "SELECT seq, mac FROM audit WHERE node = $1 ORDER BY seq DESC LIMIT 1",
              VALUES(int_value(copier->to_node)));

    const struct value *head = db_next(&copier->to);

    if (head && !db_number(&copier->from, "SELECT count(*) FROM audit WHERE seq = $1 AND mac = $2",
                           head, 2))
        db_fail(&copier->to, EEXIST,
                "That database already holds a log of this host, which SQLite does not. "
                "Nothing was changed. Use another database.");
}

/* If a move was cut short and SQLite has served since, what it copied may be revoked by now. */
static void recall_earlier_attempt(struct copier *copier)
{
    db_select(&copier->to,
              "SELECT CAST(id AS BIGINT), seq FROM receipt WHERE node = $1 AND slot = 'import'",
              VALUES(int_value(copier->to_node)));

    const struct value *row = db_next(&copier->to);

    if (row)
        copier->imported = (struct revisions){row[0].number, row[1].number};
}

static int copy_checkpoint(const struct store *from, const struct store *to, struct error *error)
{
    AUTO(free) char *source = checkpoint_path_in(from->folder, &from->target);
    AUTO(free) char *target = checkpoint_path_in(to->folder, &to->target);
    AUTO(buffer_release) struct buffer text = {0};
    int status = file_read(source, SIZE_MAX / 4, &text);

    if (status == 0)
        status = file_replace(target, buffer_slice(&text), 0600);
    if (status < 0 && status != -ENOENT)
        return error_set(error, -status, "Cannot copy %s: %m", source);
    return 0;
}

/* One transaction. Records come last, since other hosts wait to write theirs from then on. */
static int copy_all(struct copier *copier, json_t **result, struct error *error)
{
    db_begin(&copier->from, DB_READ);
    db_begin(&copier->to, DB_WRITE);
    db_run(&copier->to, "SET LOCAL idle_in_transaction_session_timeout = '10min'", NULL, 0);
    refuse_to_overwrite(copier);
    recall_earlier_attempt(copier);

    int64_t rows = copy_table(copier, "audit", ROW_COLUMNS ", seq, closes, mac");

    copy_table(copier, "outcome", OUTCOME_COLUMNS ", mac");
    copy_table(copier, "summary", SUMMARY_COLUMNS);
    copy_table(copier, "gap", GAP_COLUMNS);
    copy_table(copier, "ended", "seq, head, outcomes");
    copy_table(copier, "trimmed", "operator, upto");
    copy_table(copier, "receipt", "slot, id, seq");
    copy_counters(copier);

    size_t records = copy_records(copier);
    int status = db_end(&copier->from, error);

    if (status == 0)
        status = db_end(&copier->to, error);
    if (status == 0)
        *result = json_pack("{s:I, s:I}", "rows", (json_int_t)rows, "records", (json_int_t)records);
    return status;
}

int transfer(struct store *from, struct store *to, json_t **result, struct error *error)
{
    struct copier copier = {
        .from = {.target = &from->target, .patience = PATIENCE},
        .to = {.target = &to->target, .patience = PATIENCE},
        .next_progress = clock_monotonic() + PROGRESS_INTERVAL,
    };
    int status = node_identify(&to->self, to->folder, error);

    if (status == 0)
        status = node_join(&copier.from, &to->self, &copier.from_node, error);
    if (status == 0)
        status = node_join(&copier.to, &to->self, &copier.to_node, error);
    if (status == 0)
        status = copy_all(&copier, result, error);
    db_close(&copier.to);
    db_close(&copier.from);
    return status < 0 ? status : copy_checkpoint(from, to, error);
}
