#include "governor/store/db.h"

static const struct db_driver *driver_of(const struct db *db)
{
    return db->target->driver;
}

bool db_is_shared(const struct db *db)
{
    return driver_of(db)->shared;
}

void db_close(struct db *db)
{
    if (!db->connection)
        return;
    hashmap_clear(&db->statements, driver_of(db)->release);
    driver_of(db)->close(db);
    db->connection = NULL;
}

static void open_if_closed(struct db *db)
{
    db->status = 0;
    if (db->connection)
        driver_of(db)->check_connection(db);
    if (db->connection)
        return;
    driver_of(db)->open(db);
    if (db->status < 0)
        db_close(db);
}

static void *statement_for(struct db *db, const char *sql)
{
    if (db->status < 0)
        return NULL;

    void *statement = hashmap_get(&db->statements, slice_of(sql));

    if (!statement && (statement = driver_of(db)->prepare(db, sql)))
        hashmap_put(&db->statements, slice_of(sql), statement);
    return statement;
}

static void execute(struct db *db, const char *sql, const struct value *params, size_t count,
                    bool wait)
{
    void *statement = statement_for(db, sql);

    if (statement)
        driver_of(db)->execute(db, statement, params, count, NULL, wait);
}

void db_begin(struct db *db, enum db_mode mode)
{
    open_if_closed(db);
    db_run(db, driver_of(db)->begin[mode], NULL, 0);
}

static int report(const struct db *db, struct error *error)
{
    if (db->status < 0 && error)
        *error = db->error;
    return db->status;
}

int db_end(struct db *db, struct error *error)
{
    db_select(db, "COMMIT", NULL, 0);
    db_next(db);
    if (db->status < 0 && db->connection)
        driver_of(db)->rollback(db);
    return report(db, error);
}

void db_run(struct db *db, const char *sql, const struct value *params, size_t count)
{
    execute(db, sql, params, count, false);
}

void db_series_start(struct db *db, struct db_series *series, const char *sql)
{
    series->statement = statement_for(db, sql);
    series->has_run = false;
}

void db_series_run(struct db *db, struct db_series *series, const struct value *params,
                   size_t count)
{
    if (db->status < 0)
        return;
    driver_of(db)->execute(db, series->statement, params, count,
                           series->has_run ? series->bound : NULL, false);
    memcpy(series->bound, params, count * sizeof(*params));
    series->has_run = true;
}

void db_select(struct db *db, const char *sql, const struct value *params, size_t count)
{
    execute(db, sql, params, count, true);
}

const struct value *db_next(struct db *db)
{
    return db->status == 0 && driver_of(db)->next(db) ? db->row : NULL;
}

int64_t db_number(struct db *db, const char *sql, const struct value *params, size_t count)
{
    db_select(db, sql, params, count);

    const struct value *row = db_next(db);

    return row ? row->number : 0;
}

static int maintain(struct db *db, void (*step)(struct db *db), struct error *error)
{
    if (!step)
        return 0;
    open_if_closed(db);
    if (db->status == 0)
        step(db);
    return report(db, error);
}

int db_flush(struct db *db, struct error *error)
{
    return maintain(db, driver_of(db)->flush, error);
}

int db_merge_log(struct db *db, struct error *error)
{
    return maintain(db, driver_of(db)->merge_log, error);
}
