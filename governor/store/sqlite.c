/* The SQLite driver. A commit is a write to the write-ahead log, which survives the process at
 * once and a power cut after db_flush(). Nothing flushes or merges that log unasked. */

#include <pthread.h>
#include <sqlite3.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "governor/store/db.h"
#include "governor/store/sqlite_vfs.h"

#define PAGE_BYTES 4096 /* SQLite's default. */
#define FILE_CHECK_INTERVAL (100 * MSEC)

static const char settings[] = "PRAGMA journal_mode = WAL;"
                               "PRAGMA synchronous = NORMAL;"
                               "PRAGMA journal_size_limit = 67108864;"
                               "PRAGMA cache_size = -256;"
                               "PRAGMA cache_spill = OFF;"
                               "PRAGMA temp_store = MEMORY;"
                               "PRAGMA secure_delete = OFF;"
                               "PRAGMA trusted_schema = OFF;";

struct sqlite_connection {
    sqlite3 *handle;
    sqlite3_stmt *query; /* The one whose rows are being read. */
    uint64_t waiting_since, next_file_check;
};

static void fail(struct db *db, int code)
{
    const struct sqlite_connection *connection = db->connection;
    const char *path = db->target->location;

    if (code == SQLITE_BUSY)
        db_fail(db, EBUSY, "%s is locked by another program. Close that program.", path);
    else if (code == SQLITE_FULL)
        db_fail(db, ENOSPC, "The disk that holds %s is full. Free some space on it.", path);
    else if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        db_fail(db, EBADMSG, "%s is damaged (%s). Restore it from a backup.", path,
                sqlite3_errstr(code));
    else if (code == SQLITE_IOERR || code == SQLITE_CANTOPEN || code == SQLITE_READONLY)
        db_fail(db, EIO, "Cannot use %s: %s. Check its disk, its owner and its mode.", path,
                sqlite3_errstr(code));
    else
        db_fail(db, EIO, "%s: %s", path, sqlite3_errmsg(connection->handle));
}

static void check(struct db *db, int code)
{
    if (code != SQLITE_OK && code != SQLITE_DONE)
        fail(db, code);
}

static int wait_for_lock(void *context, int attempts)
{
    struct db *db = context;
    struct sqlite_connection *connection = db->connection;

    if (attempts == 0)
        connection->waiting_since = clock_monotonic();
    if (clock_monotonic() - connection->waiting_since >= db->patience)
        return false;
    sqlite3_sleep(2);
    return true;
}

/* Also takes the place of SQLite's own hook, which would merge the log inside a commit. */
static int note_log_size(void *context, sqlite3 *handle, const char *schema, int pages)
{
    struct db *db = context;

    (void)handle, (void)schema;
    db->log_bytes = (size_t)pages * PAGE_BYTES;
    return SQLITE_OK;
}

static void set_up_library(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* Counting takes a lock at each allocation. */
    sqlite_vfs_register();
}

static void open_database(struct db *db)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct sqlite_connection *connection = db->connection = NEW(struct sqlite_connection);

    pthread_once(&once, set_up_library);
    check(db, sqlite3_open_v2(db->target->location, &connection->handle,
                              SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, SQLITE_VFS_NAME));
    if (db->status < 0)
        return;

    /* A trigger planted in the file could drop rows as they are written. */
    sqlite3_db_config(connection->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(connection->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_busy_handler(connection->handle, wait_for_lock, db);
    sqlite3_wal_hook(connection->handle, note_log_size, db);
    check(db, sqlite3_exec(connection->handle, settings, NULL, NULL, NULL));
}

static void close_database(struct db *db)
{
    struct sqlite_connection *connection = db->connection;

    sqlite3_close(connection->handle);
    free(connection);
}

/* SQLite would go on committing to a file that has lost its name, where nobody finds the rows. */
static void check_connection(struct db *db)
{
    struct sqlite_connection *connection = db->connection;
    uint64_t now = clock_monotonic();
    int moved = 0;

    if (now < connection->next_file_check)
        return;
    sqlite3_file_control(connection->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved)
        db_fail(db, ENOENT, "%s was moved or deleted. Put it back, or restart the governor.",
                db->target->location);
    else
        connection->next_file_check = now + FILE_CHECK_INTERVAL;
}

static void *prepare(struct db *db, const char *sql)
{
    struct sqlite_connection *connection = db->connection;
    AUTO(free) char *numbered = xstrdup(sql);
    sqlite3_stmt *statement = NULL;

    /* To SQLite $2 is a name, numbered by where it first appears; ?2 is the second parameter. */
    for (char *at = numbered; (at = strchr(at, '$'));)
        *at = '?';
    check(db, sqlite3_prepare_v3(connection->handle, numbered, -1, SQLITE_PREPARE_PERSISTENT,
                                 &statement, NULL));
    return statement;
}

static void release(void *statement)
{
    sqlite3_finalize(statement);
}

static void end_query(struct sqlite_connection *connection)
{
    sqlite3_reset(TAKE_PTR(connection->query));
}

static int bind(sqlite3_stmt *statement, int index, const struct value *value,
                sqlite3_destructor_type keeping)
{
    switch (value->type) {
    case VALUE_INT:
        return sqlite3_bind_int64(statement, index, value->number);
    case VALUE_TEXT:
        return sqlite3_bind_text(statement, index, value->bytes.ptr, value->bytes.len, keeping);
    case VALUE_BLOB:
        return sqlite3_bind_blob(statement, index, value->bytes.ptr, value->bytes.len, keeping);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

static bool needs_no_binding(const struct value *value, const struct value *bound)
{
    return value->type == bound->type && value->type != VALUE_BLOB &&
           value->number == bound->number && slice_equal(value->bytes, bound->bytes);
}

static void execute(struct db *db, void *statement, const struct value *params, size_t count,
                    const struct value *bound, bool wait)
{
    struct sqlite_connection *connection = db->connection;

    end_query(connection);
    for (size_t i = 0; i < count; i++)
        if (!bound || !needs_no_binding(&params[i], &bound[i]))
            check(db, bind(statement, i + 1, &params[i], wait ? SQLITE_TRANSIENT : SQLITE_STATIC));
    if (wait) {
        connection->query = statement;
    } else if (db->status == 0) {
        check(db, sqlite3_step(statement));
        sqlite3_reset(statement);
    }
}

static struct value read_column(sqlite3_stmt *statement, int index)
{
    sqlite3_value *column = sqlite3_column_value(statement, index);
    int type = sqlite3_value_type(column);

    if (type == SQLITE_NULL)
        return NO_VALUE;
    if (type == SQLITE_INTEGER)
        return int_value(sqlite3_value_int64(column));
    if (type == SQLITE_FLOAT)
        return (struct value){.type = VALUE_FOREIGN};

    const char *bytes = sqlite3_value_blob(column);

    return (struct value){.type = type == SQLITE_TEXT ? VALUE_TEXT : VALUE_BLOB,
                          .bytes = {bytes ?: "", sqlite3_value_bytes(column)}};
}

static bool next(struct db *db)
{
    struct sqlite_connection *connection = db->connection;

    if (!connection->query)
        return false;

    int code = sqlite3_step(connection->query);

    if (code != SQLITE_ROW) {
        check(db, code);
        end_query(connection);
        return false;
    }
    for (int i = sqlite3_column_count(connection->query); i-- > 0;)
        db->row[i] = read_column(connection->query, i);
    return true;
}

static void rollback(struct db *db)
{
    struct sqlite_connection *connection = db->connection;

    end_query(connection);
    if (!sqlite3_get_autocommit(connection->handle))
        sqlite3_exec(connection->handle, "ROLLBACK", NULL, NULL, NULL);
}

static void flush(struct db *db)
{
    struct sqlite_connection *connection = db->connection;
    sqlite3_file *log = NULL;

    check(db, sqlite3_file_control(connection->handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log));
    if (log && log->pMethods && log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) != SQLITE_OK)
        fail(db, SQLITE_IOERR);
}

static void merge_log(struct db *db)
{
    struct sqlite_connection *connection = db->connection;
    int code = sqlite3_wal_checkpoint_v2(connection->handle, "main", SQLITE_CHECKPOINT_PASSIVE,
                                         NULL, NULL);

    if (code != SQLITE_BUSY) /* Another connection is at it. */
        check(db, code);
}

const struct db_driver sqlite_driver = {
    .name = "sqlite",
    .syscalls = (const char *const[]){STATE_FILE_SYSCALLS, NULL},
    .begin = {[DB_READ] = "BEGIN", [DB_WRITE] = "BEGIN IMMEDIATE"},
    .open = open_database,
    .close = close_database,
    .check_connection = check_connection,
    .prepare = prepare,
    .release = release,
    .execute = execute,
    .next = next,
    .rollback = rollback,
    .flush = flush,
    .merge_log = merge_log,
};
