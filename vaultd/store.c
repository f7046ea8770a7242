#include "vaultd/store.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/mman.h>

#include "common/base/memory.h"
#include "common/keys/root.h"

#define STORE_VERSION 2

#define VALUES "wrapped_dek, wrapped_value, binding, destination, updated_at"
#define NAMES "company_id, tenant_user_id, ref"

/* secure_delete overwrites what a rotation or a removal leaves behind. With a rollback journal the
 * database is one file, and its change counter moves on every commit. */
static const char settings[] = "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA;"
                               "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
                               "PRAGMA cache_size = -512";

/* The step at N leads from version N to the next. */
static const char *const migrations[STORE_VERSION] = {
    "CREATE TABLE vault_root (id INTEGER PRIMARY KEY CHECK (id = 1), record TEXT NOT NULL);"
    "CREATE TABLE vault_entries ("
    "  company_id TEXT NOT NULL, tenant_user_id TEXT NOT NULL, ref TEXT NOT NULL,"
    "  wrapped_dek BLOB NOT NULL, wrapped_value BLOB NOT NULL, binding BLOB NOT NULL,"
    "  destination TEXT NOT NULL, updated_at INTEGER NOT NULL, PRIMARY KEY (" NAMES "));"
    "PRAGMA user_version = 1",

    "CREATE TABLE audit_outbox (id INTEGER PRIMARY KEY, row TEXT NOT NULL);"
    "PRAGMA user_version = 2",
};

/* The start of the file (SQLite's file format, 1.3). */
struct header {
    char before[24];
    uint32_t change_count;
};

struct vault_store {
    sqlite3 *db;
    struct header *header;
    char *path;
    sqlite3_stmt *get; /* Kept, since signed requests run it every time. */
};

DEFINE_AUTO(sqlite3_stmt *, sqlite3_finalize)

static int fail(struct vault_store *store, struct error *error)
{
    return error_set_code(error, EIO, "store_failed", "the vault's database %s: %s", store->path,
                          sqlite3_errmsg(store->db));
}

static int execute(struct vault_store *store, const char *sql, struct error *error)
{
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(store, error);
}

static int prepare(struct vault_store *store, const char *sql, sqlite3_stmt **statement,
                   struct error *error)
{
    return sqlite3_prepare_v2(store->db, sql, -1, statement, NULL) ? fail(store, error) : 0;
}

/* 1 with a row, 0 at the end. */
static int step(struct vault_store *store, sqlite3_stmt *statement, struct error *error)
{
    int status = sqlite3_step(statement);

    return status == SQLITE_ROW ? 1 : status == SQLITE_DONE ? 0 : fail(store, error);
}

static int query_number(struct vault_store *store, const char *sql, uint64_t *number,
                        struct error *error)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *statement = NULL;
    int r = prepare(store, sql, &statement, error);

    if (r >= 0)
        r = step(store, statement, error);
    *number = r > 0 ? sqlite3_column_int64(statement, 0) : 0;
    return r < 0 ? r : 0;
}

static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *full)
{
    (void)vfs;
    return snprintf(full, size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

/* SQLite would make the path absolute, through folders that vaultd's user may not cross. */
static const char *relative_vfs(void)
{
    static sqlite3_vfs vfs;

    if (!vfs.zName) {
        vfs = *sqlite3_vfs_find(NULL);
        vfs.zName = "relative";
        vfs.xFullPathname = keep_path;
        sqlite3_vfs_register(&vfs, false);
    }
    return vfs.zName;
}

static int prepare_schema(struct vault_store *store, struct error *error)
{
    uint64_t version;
    int r = query_number(store, "PRAGMA user_version", &version, error);

    if (r < 0)
        return r;
    if (version > STORE_VERSION)
        return error_set(error, ENOTSUP,
                         "%s has format version %ju, and this Tower reads up to %d; upgrade Tower",
                         store->path, (uintmax_t)version, STORE_VERSION);
    r = execute(store, settings, error);
    for (; r == 0 && version < STORE_VERSION; version++)
        r = store_begin(store, error)
                ?: store_finish(store, execute(store, migrations[version], error), error);
    return r
               ?: execute(store,
                          "CREATE TEMP TABLE staged AS SELECT * FROM vault_entries WHERE false",
                          error);
}

/* Not within a transaction: closing any descriptor of the file drops SQLite's locks. */
static int map_header(struct vault_store *store, struct error *error)
{
    AUTO(close) int fd = open(store->path, O_RDONLY | O_CLOEXEC);
    void *header = mmap(NULL, sizeof(struct header), PROT_READ, MAP_SHARED, fd, 0);

    if (header == MAP_FAILED)
        return error_set(error, errno, "cannot map %s: %m", store->path);
    store->header = header;
    return 0;
}

int store_open(const char *path, struct vault_store **opened, struct error *error)
{
    AUTO(store_close) struct vault_store *store = NEW(struct vault_store);

    store->path = xstrdup(path);
    if (sqlite3_open_v2(path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                        relative_vfs()) != SQLITE_OK)
        return fail(store, error);
    sqlite3_busy_timeout(store->db, 2000);

    int r = prepare_schema(store, error);
    if (r >= 0)
        r = map_header(store, error);
    if (r >= 0)
        r = prepare(store, "SELECT " VALUES " FROM vault_entries WHERE (" NAMES ") = (?, ?, ?)",
                    &store->get, error);
    if (r == 0)
        *opened = TAKE_PTR(store);
    return r;
}

void store_close(struct vault_store *store)
{
    if (store->header)
        munmap(store->header, sizeof(struct header));
    sqlite3_finalize(store->get);
    sqlite3_close(store->db);
    free(store->path);
    free(store);
}

uint32_t store_change_count(const struct vault_store *store)
{
    return __atomic_load_n(&store->header->change_count, __ATOMIC_ACQUIRE);
}

int store_begin(struct vault_store *store, struct error *error)
{
    return execute(store, "BEGIN IMMEDIATE", error);
}

int store_finish(struct vault_store *store, int status, struct error *error)
{
    if (status == 0)
        status = execute(store, "COMMIT", error);
    if (status != 0)
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

static struct slice column(sqlite3_stmt *statement, int index)
{
    const char *bytes = sqlite3_column_blob(statement, index);

    return bytes ? (struct slice){bytes, sqlite3_column_bytes(statement, index)} : SLICE("");
}

static json_t *column_json(sqlite3_stmt *statement, int index)
{
    struct slice text = column(statement, index);

    return json_loadb(text.ptr, text.len, JSON_REJECT_DUPLICATES, NULL);
}

static void bind_json(sqlite3_stmt *statement, int index, const json_t *value)
{
    sqlite3_bind_text(statement, index, json_dumps(value, JSON_COMPACT), -1, free);
}

static void bind_bytes(sqlite3_stmt *statement, int index, const struct buffer *bytes)
{
    sqlite3_bind_blob(statement, index, buffer_slice(bytes).ptr, buffer_len(bytes), SQLITE_STATIC);
}

static void bind_names(sqlite3_stmt *statement, const struct entry *entry)
{
    sqlite3_bind_text(statement, 1, entry->tenant.company, -1, SQLITE_TRANSIENT);
    sqlite3_bind_text(statement, 2, entry->tenant.user, -1, SQLITE_TRANSIENT);
    sqlite3_bind_text(statement, 3, entry->ref, -1, SQLITE_TRANSIENT);
}

int store_get_root(struct vault_store *store, json_t **record, struct error *error)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *statement = NULL;
    int r = prepare(store, "SELECT record FROM vault_root", &statement, error);

    if (r >= 0)
        r = step(store, statement, error);
    if (r <= 0)
        return r;

    AUTO(json_decref) json_t *found = column_json(statement, 0);
    json_int_t version = json_integer_value(json_object_get(found, "version"));
    if (version > ROOT_RECORD_VERSION)
        return error_set(error, ENOTSUP,
                         "the root record in %s has version %lld, and this Tower reads up to %d; "
                         "upgrade Tower",
                         store->path, version, ROOT_RECORD_VERSION);
    if (version < 1)
        return error_set(error, EBADMSG, "the root record in %s is damaged; restore a backup",
                         store->path);
    *record = TAKE_PTR(found);
    return 0;
}

static int write_json(struct vault_store *store, const char *sql, const json_t *value,
                      struct error *error)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *statement = NULL;
    int r = prepare(store, sql, &statement, error);

    if (r < 0)
        return r;
    bind_json(statement, 1, value);
    return step(store, statement, error);
}

int store_put_root(struct vault_store *store, const json_t *record, struct error *error)
{
    return write_json(store, "REPLACE INTO vault_root VALUES (1, ?)", record, error);
}

static void read_values(sqlite3_stmt *statement, struct entry *entry)
{
    buffer_append(&entry->wrapped_dek, column(statement, 0));
    buffer_append(&entry->wrapped_value, column(statement, 1));
    buffer_append(&entry->binding, column(statement, 2));
    entry->destination = column_json(statement, 3);
    entry->updated = sqlite3_column_int64(statement, 4);
}

static int refuse_absent(const struct entry *entry, struct error *error)
{
    return error_set_code(error, ENOENT, "not_found", "no secret is stored for %s (%s/%s)",
                          entry->ref, entry->tenant.company, entry->tenant.user);
}

int store_get(struct vault_store *store, struct entry *entry, struct error *error)
{
    bind_names(store->get, entry);
    int r = step(store, store->get, error);
    if (r > 0)
        read_values(store->get, entry);
    sqlite3_reset(store->get);
    return r > 0 ? 0 : r < 0 ? r : refuse_absent(entry, error);
}

int store_remove(struct vault_store *store, const struct entry *entry, struct error *error)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *statement = NULL;
    int r = prepare(store, "DELETE FROM vault_entries WHERE (" NAMES ") = (?, ?, ?)", &statement,
                    error);

    if (r < 0)
        return r;
    bind_names(statement, entry);
    r = step(store, statement, error);
    return r == 0 && sqlite3_changes(store->db) == 0 ? refuse_absent(entry, error) : r;
}

#define ROW_OF_PARAMS "(" NAMES ", " VALUES ") VALUES (?, ?, ?, ?, ?, ?, ?, ?)"

/* Unlike REPLACE, this leaves the row where it is, so a walk does not meet it again. */
#define OR_UPDATE                                                                                  \
    " ON CONFLICT DO UPDATE SET (" VALUES ") = (excluded.wrapped_dek, excluded.wrapped_value,"     \
    " excluded.binding, excluded.destination, excluded.updated_at)"

static int insert(struct vault_store *store, const char *sql, const struct entry *entry,
                  struct error *error)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *statement = NULL;
    int r = prepare(store, sql, &statement, error);

    if (r < 0)
        return r;

    bind_names(statement, entry);
    bind_bytes(statement, 4, &entry->wrapped_dek);
    bind_bytes(statement, 5, &entry->wrapped_value);
    bind_bytes(statement, 6, &entry->binding);
    bind_json(statement, 7, entry->destination);
    sqlite3_bind_int64(statement, 8, entry->updated);
    return step(store, statement, error);
}

int store_put(struct vault_store *store, const struct entry *entry, struct error *error)
{
    return insert(store, "INSERT INTO vault_entries " ROW_OF_PARAMS OR_UPDATE, entry, error);
}

int store_stage(struct vault_store *store, const struct entry *entry, struct error *error)
{
    return insert(store, "INSERT INTO staged " ROW_OF_PARAMS, entry, error);
}

int store_put_staged(struct vault_store *store, struct error *error)
{
    return execute(store, "INSERT INTO vault_entries SELECT * FROM staged WHERE true" OR_UPDATE,
                   error);
}

void store_drop_staged(struct vault_store *store)
{
    sqlite3_exec(store->db, "DELETE FROM staged", NULL, NULL, NULL);
}

int store_add_audit_row(struct vault_store *store, const json_t *row, struct error *error)
{
    return write_json(store, "INSERT INTO audit_outbox (row) VALUES (?)", row, error);
}

int store_first_audit_row(struct vault_store *store, json_t **row, struct error *error)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *statement = NULL;
    int r = prepare(store, "SELECT row FROM audit_outbox ORDER BY id LIMIT 1", &statement, error)
                ?: step(store, statement, error);

    *row = r > 0 ? column_json(statement, 0) : NULL;
    return r < 0 ? r : 0;
}

int store_drop_first_audit_row(struct vault_store *store, struct error *error)
{
    return execute(store, "DELETE FROM audit_outbox WHERE id = (SELECT min(id) FROM audit_outbox)",
                   error);
}

int store_count(struct vault_store *store, uint64_t *count, struct error *error)
{
    return query_number(store, "SELECT count(*) FROM vault_entries", count, error);
}

int store_walk(struct vault_store *store, const struct entry *after,
               int (*visit)(struct entry *entry, void *context), void *context, struct error *error)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *statement = NULL;
    int r = prepare(store,
                    "SELECT " VALUES ", " NAMES " FROM vault_entries"
                    " WHERE (" NAMES ") > (?, ?, ?) ORDER BY " NAMES,
                    &statement, error);

    if (r < 0)
        return r;
    bind_names(statement, after ? after : &(struct entry){{"", ""}, ""});
    while (r == 0 && (r = step(store, statement, error)) > 0) {
        AUTO(entry_release)
        struct entry entry = {
            .tenant.company = (const char *)sqlite3_column_text(statement, 5),
            .tenant.user = (const char *)sqlite3_column_text(statement, 6),
            .ref = (const char *)sqlite3_column_text(statement, 7),
        };

        read_values(statement, &entry);
        r = visit(&entry, context);
    }
    return r;
}
