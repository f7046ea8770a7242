/* One connection to SQLite or PostgreSQL, for one thread at a time. Statements are written once,
 * in the SQL that both speak, with parameters $1, $2 and so on.
 *
 * Like a cursor, a transaction remembers its first failure and then does nothing, so its user runs
 * every statement and checks once, at db_end(). */
#pragma once

#include <stdatomic.h>

#include "common/base/error.h"
#include "common/base/hashmap.h"
#include "common/base/secret.h"
#include "common/files/file.h"
#include "governor/store/value.h"

#define DB_MAX_COLUMNS 40

struct db_target {
    const struct db_driver *driver;
    char *location; /* A path or a URL. */
    struct secret *password;
};

struct db {
    const struct db_target *target;
    uint64_t patience; /* How long to wait for a lock or for the server. */
    void *connection;  /* The driver's; NULL while closed. */
    struct hashmap statements;
    int status;
    struct error error;
    struct value row[DB_MAX_COLUMNS];
    atomic_size_t log_bytes; /* SQLite's write-ahead log, as of this connection's last commit. */
};

enum db_mode { DB_READ, DB_WRITE };

/* Connects if need be. A reading transaction sees one moment. */
void db_begin(struct db *db, enum db_mode mode);

/* Commits, or rolls back and gives the first failure. `error` may be NULL. */
int db_end(struct db *db, struct error *error);

/* `db_run(db, "DELETE FROM t WHERE id = $1", VALUES(int_value(id)))` */
void db_run(struct db *db, const char *sql, const struct value *params, size_t count);

/* For a statement that runs many times in one transaction. Only parameters that have changed are
 * bound again, so their text must last until the transaction ends. */
struct db_series {
    void *statement;
    struct value bound[DB_MAX_COLUMNS];
    bool has_run;
};

void db_series_start(struct db *db, struct db_series *series, const char *sql);
void db_series_run(struct db *db, struct db_series *series, const struct value *params,
                   size_t count);

/* Starts a query, whose rows db_next() gives until NULL. Any other statement ends it. A row lasts
 * until the next call. */
void db_select(struct db *db, const char *sql, const struct value *params, size_t count);
const struct value *db_next(struct db *db);

/* The first column of the first row; 0 without one. */
int64_t db_number(struct db *db, const char *sql, const struct value *params, size_t count);

/* Fails the transaction, unless it has failed already. */
#define db_fail(db, ...)                                                                           \
    ((void)((db)->status = (db)->status ?: error_set(&(db)->error, __VA_ARGS__)))

/* Outside a transaction. Each does nothing where the server sees to it. db_flush() puts all that
 * any connection has committed on the disk. db_merge_log() moves the write-ahead log into the
 * database, as far as it can without holding anyone up. */
int db_flush(struct db *db, struct error *error);
int db_merge_log(struct db *db, struct error *error);

bool db_is_shared(const struct db *db);
void db_close(struct db *db);

/* For SQLite, and for the key and the checkpoints with either database. */
#define STATE_FILE_SYSCALLS                                                                        \
    FILE_REPLACE_SYSCALLS, "pwrite64", "fdatasync", "ftruncate", "link", "linkat"

/* What differs between the two. Each function reports failure through db_fail(). */
struct db_driver {
    const char *name;
    bool shared;
    const char *const *syscalls;
    const char *begin[2]; /* By enum db_mode. */

    void (*open)(struct db *db);
    void (*close)(struct db *db);
    void (*check_connection)(struct db *db); /* Before it is used again. May close it. */
    void *(*prepare)(struct db *db, const char *sql);
    void (*release)(void *statement);

    /* Without `wait` the statement may still be on its way, and fail during a later one. `bound` is
     * what it last ran with, or NULL. */
    void (*execute)(struct db *db, void *statement, const struct value *params, size_t count,
                    const struct value *bound, bool wait);
    bool (*next)(struct db *db);
    void (*rollback)(struct db *db);

    void (*flush)(struct db *db);     /* May be NULL. */
    void (*merge_log)(struct db *db); /* May be NULL. */
};

extern const struct db_driver sqlite_driver, postgres_driver;
