#include "governor/store/schema.h"

#include <inttypes.h>

/* Any number will do, as long as every host takes the same lock: "Towr". */
#define MIGRATION_LOCK "1416591218"

static const char *const version_1[] = {
    "CREATE TABLE meta (version BIGINT NOT NULL, revision BIGINT NOT NULL)",
    "INSERT INTO meta VALUES (0, 0)",

    "CREATE TABLE node (id BIGINT PRIMARY KEY, uid TEXT NOT NULL UNIQUE, name TEXT NOT NULL,"
    " heartbeat BIGINT, report TEXT, revision BIGINT NOT NULL, last_append TEXT)",

    "CREATE TABLE record (kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT, expires BIGINT,"
    " revision BIGINT NOT NULL, PRIMARY KEY (kind, key))",
    "CREATE INDEX record_by_revision ON record (revision)",
    "CREATE INDEX record_by_expiry ON record (expires) WHERE expires IS NOT NULL",

    "CREATE TABLE counter (node BIGINT NOT NULL, key TEXT NOT NULL, amount BIGINT NOT NULL,"
    " expires BIGINT, revision BIGINT NOT NULL, PRIMARY KEY (node, key))",
    "CREATE INDEX counter_by_revision ON counter (node, revision)",

    "CREATE TABLE audit (seq SEQ, node BIGINT, time BIGINT, count BIGINT, event TEXT,"
    " operator TEXT, company TEXT, tenant_user TEXT, agent_profile TEXT, environment TEXT,"
    " sandbox TEXT, token_id TEXT, path TEXT, host TEXT, port BIGINT, provider TEXT, method TEXT,"
    " target TEXT, verdict TEXT, reason TEXT, rule TEXT, layer TEXT, cgroup TEXT, detail TEXT,"
    " closes BYTES, mac BYTES, KEYED_BY_SEQ)",

    "CREATE TABLE outcome (seq SEQ, node BIGINT, denied BIGINT, reason TEXT, status BIGINT,"
    " request_bytes BIGINT, response_bytes BIGINT, duration BIGINT, input_tokens BIGINT,"
    " output_tokens BIGINT, mac BYTES, KEYED_BY_SEQ)",
    "CREATE INDEX outcome_denied ON outcome (node, seq) WHERE denied = 1",

    "CREATE TABLE summary (seq SEQ, node BIGINT, last_seq BIGINT, first_time BIGINT,"
    " last_time BIGINT, total BIGINT, event TEXT, operator TEXT, sandbox TEXT, verdict TEXT,"
    " host TEXT, KEYED_BY_SEQ)",
    NULL,
};

static const char *const version_2[] = {"ALTER TABLE outcome ADD COLUMN more TEXT", NULL};

static const char *const version_3[] = {
    "CREATE TABLE receipt (node BIGINT NOT NULL, slot TEXT NOT NULL, id TEXT NOT NULL,"
    " seq BIGINT NOT NULL, PRIMARY KEY (node, slot))",
    "INSERT INTO receipt SELECT id, 'agent', last_append, 0 FROM node WHERE last_append IS NOT "
    "NULL",
    "ALTER TABLE node DROP COLUMN last_append",

    "ALTER TABLE node ADD COLUMN sure_time BIGINT",
    "ALTER TABLE node ADD COLUMN doubted BIGINT",
    "UPDATE node SET sure_time = heartbeat",

    "CREATE TABLE ended (seq SEQ, node BIGINT, head BIGINT, outcomes BYTES, KEYED_BY_SEQ)",

    "CREATE TABLE gap (seq SEQ, node BIGINT, first_seq BIGINT, last_mac BYTES, closes BYTES,"
    " mac BYTES, KEYED_BY_SEQ)",

    "CREATE TABLE trimmed (node BIGINT NOT NULL, operator TEXT NOT NULL, upto BIGINT NOT NULL,"
    " PRIMARY KEY (node, operator))",
    NULL,
};

static const char *const *const steps[] = {version_1, version_2, version_3};

const struct schema current_schema = {steps, ARRAY_LEN(steps)};

/* SQLite holds one host's rows, and is fastest with `seq` alone as the key. */
static const struct {
    struct slice word;
    const char *sqlite, *postgres;
} dialect[] = {
    {SLICE("KEYED_BY_SEQ"), "PRIMARY KEY (seq)", "PRIMARY KEY (node, seq)"},
    {SLICE("SEQ"), "INTEGER", "BIGINT"},
    {SLICE("BYTES"), "BLOB", "BYTEA"},
};

static void run_in_dialect(struct db *db, const char *statement)
{
    AUTO(buffer_release) struct buffer sql = {0};
    struct cursor rest = cursor_of(slice_of(statement));

    while (rest.rest.len) {
        size_t i = 0;

        while (i < ARRAY_LEN(dialect) && !cursor_accept(&rest, dialect[i].word))
            i++;
        if (i == ARRAY_LEN(dialect))
            buffer_append(&sql, cursor_take(&rest, 1));
        else
            buffer_printf(&sql, "%s", db_is_shared(db) ? dialect[i].postgres : dialect[i].sqlite);
    }
    db_run(db, buffer_string(&sql), NULL, 0);
}

void schema_check(struct db *db, const struct schema *schema, int64_t found)
{
    if (found < 0 || (size_t)found > schema->version)
        db_fail(db, EPROTONOSUPPORT,
                "The store has schema version %" PRId64 ", which is newer than version %zu of "
                "Tower " TOWER_VERSION ". Upgrade Tower on this host.",
                found, schema->version);
}

static size_t stored_version(struct db *db, const struct schema *schema)
{
    const char *exists = db_is_shared(db)
                             ? "SELECT count(to_regclass('meta'))"
                             : "SELECT count(*) FROM sqlite_master WHERE name = 'meta'";
    int64_t found =
        db_number(db, exists, NULL, 0) ? db_number(db, "SELECT version FROM meta", NULL, 0) : 0;

    schema_check(db, schema, found);
    return found;
}

int schema_migrate(struct db *db, const struct schema *schema, struct error *error)
{
    db_begin(db, DB_READ);

    size_t version = stored_version(db, schema);
    int status = db_end(db, error);

    if (status < 0 || version == schema->version)
        return status;

    /* A new connection, which has not yet learnt that a table is missing. */
    db_close(db);
    db_begin(db, DB_WRITE);
    if (db_is_shared(db))
        db_select(db, "SELECT pg_advisory_xact_lock(" MIGRATION_LOCK ")", NULL, 0);
    for (version = stored_version(db, schema); version < schema->version; version++)
        for (const char *const *statement = schema->steps[version]; *statement; statement++)
            run_in_dialect(db, *statement);
    db_run(db, "UPDATE meta SET version = $1", VALUES(int_value(schema->version)));
    return db_end(db, error);
}
