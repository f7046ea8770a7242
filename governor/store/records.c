#include "governor/store/records.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/memory.h"

/* A host that was cut off for up to this long still finds every change that it has missed. */
#define CATCH_UP_TIME (30 * DAY)

#define INSERT_RECORD                                                                              \
    "INSERT INTO record VALUES ($1, $2, $3, $4, (SELECT revision FROM meta) + $5)"                 \
    " ON CONFLICT (kind, key) DO "
#define REPLACE_RECORD                                                                             \
    "UPDATE SET value = excluded.value, expires = excluded.expires, revision = excluded.revision"

enum { KIND, KEY_TEXT, JSON, EXPIRES, REVISION, FIELD_COUNT };

void records_pack(struct buffer *packed, const struct record *record)
{
    AUTO(free)
    char *json = record->value ? json_dumps(record->value, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    uint64_t expires = record->value ? record->expires : clock_realtime() + CATCH_UP_TIME;

    values_encode(packed,
                  VALUES(string_value(record->kind), string_value(record->key), string_value(json),
                         expires ? int_value(expires) : NO_VALUE, int_value(record->revision)));
}

static void report_one(const struct value *fields, const struct store_watcher *watcher)
{
    AUTO(free) char *kind = xasprintf("%.*s", SLICE_ARG(fields[KIND].bytes));
    AUTO(free) char *key = xasprintf("%.*s", SLICE_ARG(fields[KEY_TEXT].bytes));
    struct slice json = fields[JSON].bytes;
    AUTO(json_decref) json_t *value = json_loadb(json.ptr, json.len, JSON_DECODE_ANY, NULL);

    if (json.len && !value)
        log_warning("The stored %s %s is damaged, and counts as removed.", kind, key);
    watcher->on_record(watcher->context, &(struct record){
                                             .kind = kind,
                                             .key = key,
                                             .value = value,
                                             .expires = value ? fields[EXPIRES].number : 0,
                                             .revision = fields[REVISION].number,
                                         });
}

void records_report(struct slice packed, const struct store_watcher *watcher)
{
    struct cursor cursor = cursor_of(packed);

    for (struct value fields[FIELD_COUNT]; values_decode(&cursor, fields, FIELD_COUNT);)
        report_one(fields, watcher);
}

void records_lock(struct db *db)
{
    db_run(db, "UPDATE meta SET revision = revision", NULL, 0);
}

static bool all_current(struct db *db, struct slice packed)
{
    struct cursor cursor = cursor_of(packed);

    for (struct value fields[FIELD_COUNT]; values_decode(&cursor, fields, FIELD_COUNT);)
        if (fields[REVISION].number &&
            fields[REVISION].number !=
                db_number(db, "SELECT revision FROM record WHERE kind = $1 AND key = $2", fields,
                          2))
            return false;
    return true;
}

static size_t insert_all(struct db *db, struct slice packed, const char *sql)
{
    struct cursor cursor = cursor_of(packed);
    size_t count = 0;

    for (struct value fields[FIELD_COUNT]; values_decode(&cursor, fields, FIELD_COUNT);) {
        fields[REVISION] = int_value(++count);
        db_run(db, sql, fields, FIELD_COUNT);
    }
    db_run(db, "UPDATE meta SET revision = revision + $1", VALUES(int_value(count)));
    return count;
}

bool records_write(struct db *db, struct slice packed)
{
    records_lock(db);
    if (!all_current(db, packed))
        return false;
    insert_all(db, packed, INSERT_RECORD REPLACE_RECORD);
    return true;
}

static int64_t last_revision(struct db *db)
{
    return db_number(db, "SELECT revision FROM meta", NULL, 0);
}

size_t records_import(struct db *db, struct slice packed, struct revisions *imported)
{
    records_lock(db);

    int64_t before = last_revision(db);
    AUTO(free)
    char *insert =
        xasprintf(INSERT_RECORD REPLACE_RECORD " WHERE record.revision > %" PRId64, before);

    db_run(db,
           "UPDATE record SET value = NULL, expires = $1, revision = revision + $2 WHERE revision "
           "> $3 AND revision <= $4",
           VALUES(int_value(clock_realtime() + CATCH_UP_TIME), int_value(before - imported->after),
                  int_value(imported->after), int_value(imported->upto)));
    imported->after = before + imported->upto - imported->after;
    db_run(db, "UPDATE meta SET revision = $1", VALUES(int_value(imported->after)));

    size_t count = insert_all(db, packed, insert);

    imported->upto = imported->after + (int64_t)count;
    return count;
}

void records_read(struct db *db, uint64_t after_revision, uint64_t now, struct buffer *packed)
{
    /* A reader that starts from nothing has nothing to take back, so it skips what has expired. */
    db_select(db,
              "SELECT kind, key, value, expires, revision FROM record WHERE revision > $1"
              " AND coalesce(expires > $2, true) ORDER BY revision",
              VALUES(int_value(after_revision), int_value(after_revision ? 0 : now)));
    for (const struct value *row; (row = db_next(db));)
        values_encode(packed, row, FIELD_COUNT);
}

/* An expired record may be all that tells another host of a revocation, or of a shortened grant. */
void records_purge(struct db *db, uint64_t now)
{
    db_run(db, "DELETE FROM record WHERE expires < $1",
           VALUES(int_value(now - (db_is_shared(db) ? CATCH_UP_TIME : 0))));
}
