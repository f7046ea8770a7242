/* The PostgreSQL driver. Statements are pipelined, so a transaction that reads nothing takes one
 * round trip. No wait outlasts the connection's patience, and any failure closes the connection:
 * the next transaction starts from a new one. */

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "governor/store/db.h"
#include "governor/store/libpq.h"

#define MAX_UNANSWERED 1024

enum type_oid { OID_BYTEA = 17, OID_INT8 = 20, OID_INT4 = 23, OID_TEXT = 25 };
enum format { FORMAT_TEXT, FORMAT_BINARY };

/* A host that freezes must not keep its locks, nor one that gave up its query.
 *
 * Every query here walks an index in its order. The planner gets no other choice, since its
 * statistics lag behind a log that grows. */
static const char settings[] =
    "SELECT set_config(name, setting, false) FROM (VALUES"
    " ('idle_in_transaction_session_timeout', '10s'), ('lock_timeout', '10s'),"
    " ('statement_timeout', '1min'), ('jit', 'off'), ('enable_seqscan', 'off'),"
    " ('enable_bitmapscan', 'off'), ('enable_sort', 'off')) AS wanted (name, setting)";

struct postgres_connection {
    PGconn *handle;
    PGresult *rows;
    int next_row;
    unsigned statement_count, unanswered;
};

static void fail(struct db *db, const char *cause)
{
    db_fail(db, ECONNABORTED, "PostgreSQL: %.*s", (int)strcspn(cause, "\n"), cause);
}

static void check(struct db *db, bool succeeded)
{
    const struct postgres_connection *connection = db->connection;

    if (!succeeded)
        fail(db, pq.errorMessage(connection->handle));
}

static bool wait_for(struct db *db, short events)
{
    const struct postgres_connection *connection = db->connection;
    struct pollfd server = {.fd = pq.socket(connection->handle), .events = events};

    if (TEMP_FAILURE_RETRY(poll(&server, 1, db->patience / MSEC)) <= 0)
        db_fail(db, ETIMEDOUT, "PostgreSQL did not answer within %s. Check the server.",
                clock_format_duration(db->patience).text);
    return db->status == 0;
}

static void wait_for_result(struct db *db)
{
    PGconn *handle = ((struct postgres_connection *)db->connection)->handle;

    while (db->status == 0 && pq.isBusy(handle)) {
        int unsent = pq.flush(handle);

        check(db, unsent >= 0);
        if (db->status == 0 && pq.isBusy(handle) && wait_for(db, POLLIN | (unsent ? POLLOUT : 0)))
            check(db, pq.consumeInput(handle));
    }
}

/* Reads the answers to all that was sent, and keeps the last one's rows. */
static void catch_up(struct db *db)
{
    struct postgres_connection *connection = db->connection;

    connection->unanswered = 0;
    check(db, pq.pipelineSync(connection->handle));
    for (wait_for_result(db); db->status == 0; wait_for_result(db)) {
        PGresult *result = pq.getResult(connection->handle);

        if (!result) { /* Between two statements. */
            check(db, pq.status(connection->handle) == CONNECTION_OK);
            continue;
        }

        ExecStatusType status = pq.resultStatus(result);

        if (status == PGRES_PIPELINE_SYNC) {
            pq.clear(result);
            return;
        }
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
            fail(db, pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
                         ?: pq.errorMessage(connection->handle));
        pq.clear(connection->rows);
        connection->rows = result;
        connection->next_row = 0;
    }
}

static void ignore_notice(void *context, const char *notice)
{
    (void)context, (void)notice;
}

/* Only libpq's blocking call gives each host its `connect_timeout`, and then tries the next. */
static void open_connection(struct db *db)
{
    const struct secret *password = db->target->password;
    AUTO(free) char *seconds = xasprintf("%" PRIu64, db->patience / SECOND);
    const char *const keys[] = {"fallback_application_name", "connect_timeout", "dbname",
                                "client_encoding",           "password",        NULL};
    const char *const values[] = {"tower",
                                  seconds,
                                  db->target->location,
                                  "UTF8",
                                  password ? (const char *)password->bytes : NULL,
                                  NULL};
    struct postgres_connection *connection = db->connection = NEW(struct postgres_connection);

    connection->handle = pq.connectdbParams(keys, values, true);
    pq.setNoticeProcessor(connection->handle, ignore_notice, NULL);
    check(db, pq.status(connection->handle) == CONNECTION_OK);
    if (db->status < 0)
        return;
    check(db, pq.setnonblocking(connection->handle, true) == 0 &&
                  pq.enterPipelineMode(connection->handle));
    db_select(db, settings, NULL, 0);
}

static void close_connection(struct db *db)
{
    struct postgres_connection *connection = db->connection;

    pq.clear(connection->rows);
    pq.finish(connection->handle);
    free(connection);
}

/* An idle server has nothing to say but goodbye. */
static void check_connection(struct db *db)
{
    const struct postgres_connection *connection = db->connection;

    if (poll(&(struct pollfd){.fd = pq.socket(connection->handle), .events = POLLIN}, 1, 0) > 0)
        db_close(db);
}

/* A statement is its name on the server. */
static void *prepare(struct db *db, const char *sql)
{
    struct postgres_connection *connection = db->connection;
    AUTO(free) char *name = xasprintf("tower_%u", connection->statement_count++);

    check(db, pq.sendPrepare(connection->handle, name, sql, 0, NULL));
    return db->status == 0 ? TAKE_PTR(name) : NULL;
}

static void execute(struct db *db, void *statement, const struct value *params, size_t count,
                    const struct value *bound, bool wait)
{
    struct postgres_connection *connection = db->connection;
    char digits[DB_MAX_COLUMNS][24];
    const char *values[DB_MAX_COLUMNS] = {0};
    int lengths[DB_MAX_COLUMNS] = {0}, formats[DB_MAX_COLUMNS] = {0};

    (void)bound;

    /* Numbers go as text, which suits whichever integer type the server has inferred. */
    for (size_t i = 0; i < count; i++) {
        if (params[i].type == VALUE_INT) {
            snprintf(digits[i], sizeof(digits[i]), "%" PRId64, params[i].number);
            values[i] = digits[i];
        } else if (params[i].type == VALUE_TEXT || params[i].type == VALUE_BLOB) {
            values[i] = params[i].bytes.ptr;
            lengths[i] = params[i].bytes.len;
            formats[i] = FORMAT_BINARY;
        }
    }
    check(db, pq.sendQueryPrepared(connection->handle, statement, count, values, lengths, formats,
                                   FORMAT_BINARY));
    if (db->status == 0 && (wait || ++connection->unanswered == MAX_UNANSWERED))
        catch_up(db);
}

static struct value read_column(const PGresult *rows, int row, int column)
{
    struct slice bytes = {pq.getvalue(rows, row, column), pq.getlength(rows, row, column)};
    struct cursor number = cursor_of(bytes);

    if (pq.getisnull(rows, row, column))
        return NO_VALUE;
    switch (pq.ftype(rows, column)) {
    case OID_INT8:
        return int_value((int64_t)cursor_uint(&number, 8));
    case OID_INT4:
        return int_value((int32_t)cursor_uint(&number, 4));
    case OID_TEXT:
        return (struct value){.type = VALUE_TEXT, .bytes = bytes};
    case OID_BYTEA:
        return (struct value){.type = VALUE_BLOB, .bytes = bytes};
    default:
        return (struct value){.type = VALUE_FOREIGN};
    }
}

static bool next(struct db *db)
{
    struct postgres_connection *connection = db->connection;

    if (connection->next_row >= pq.ntuples(connection->rows))
        return false;
    for (int i = 0; i < pq.nfields(connection->rows) && i < DB_MAX_COLUMNS; i++)
        db->row[i] = read_column(connection->rows, connection->next_row, i);
    connection->next_row++;
    return true;
}

const struct db_driver postgres_driver = {
    .name = "postgresql",
    .shared = true,
    .syscalls = (const char *const[]){STATE_FILE_SYSCALLS, "socket", "bind", "sendmmsg", NULL},
    .begin = {[DB_READ] = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
              [DB_WRITE] = "BEGIN ISOLATION LEVEL READ COMMITTED"},
    .open = open_connection,
    .close = close_connection,
    .check_connection = check_connection,
    .prepare = prepare,
    .release = free,
    .execute = execute,
    .next = next,
    .rollback = db_close,
};
