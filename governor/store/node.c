#include "governor/store/node.h"

#include <stdio.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "governor/store/records.h"
#include "governor/store/schema.h"

#define MISSED_BEATS_ALLOWED 3

static int create_uid(const char *path)
{
    AUTO(secret_free) struct secret *random = secret_random(NODE_UID_LEN / 2);
    AUTO(buffer_release) struct buffer text = {0};

    hex_encode(&text, secret_slice(random));
    buffer_append(&text, SLICE("\n"));
    return file_create(path, buffer_slice(&text), 0600);
}

int node_identify(struct node *node, const char *folder, struct error *error)
{
    AUTO(free) char *path = xasprintf("%s/node.id", folder);
    AUTO(buffer_release) struct buffer text = {0};
    int status = access(path, F_OK) == 0 ? 0 : create_uid(path);

    if (status == 0 || status == -EEXIST)
        status = file_read(path, 64, &text);
    if (status < 0)
        return error_set(error, -status, "Cannot use %s: %m", path);
    if (strspn(buffer_string(&text), "0123456789abcdef") != NODE_UID_LEN)
        return error_set(error, EBADMSG, "%s is damaged. Restore it from a backup.", path);
    snprintf(node->uid, sizeof(node->uid), "%.*s", NODE_UID_LEN, buffer_string(&text));
    return 0;
}

/* SQLite holds one node, whatever it has been called before. */
static int64_t find_node(struct db *db, const struct node *node)
{
    if (!db_is_shared(db))
        return db_number(db, "SELECT min(id) FROM node", NULL, 0);
    return db_number(db, "SELECT id FROM node WHERE uid = $1", VALUES(string_value(node->uid)));
}

static int add_node(struct db *db, const struct node *node, int64_t *id, struct error *error)
{
    db_begin(db, DB_WRITE);
    records_lock(db);
    db_run(db,
           "INSERT INTO node (id, uid, name, revision)"
           " VALUES ((SELECT coalesce(max(id), 0) + 1 FROM node), $1, $2, 0)"
           " ON CONFLICT DO NOTHING",
           VALUES(string_value(node->uid), string_value(node->name)));
    *id = find_node(db, node);
    return db_end(db, error);
}

int node_join(struct db *db, const struct node *node, int64_t *id, struct error *error)
{
    int status = schema_migrate(db, &current_schema, error);

    if (status < 0)
        return status;
    db_begin(db, DB_READ);
    *id = find_node(db, node);
    status = db_end(db, error);
    return status < 0 || *id ? status : add_node(db, node, id, error);
}

void node_beat(struct db *db, const struct node *node, const char *report,
               const struct sure_clock *clock)
{
    db_run(db,
           "UPDATE node SET name = $2, heartbeat = $3, report = $4, sure_time = $5, doubted = $6"
           " WHERE id = $1",
           VALUES(int_value(node->id), string_value(node->name), int_value(clock_realtime()),
                  string_value(report), int_value(clock->time), int_value(clock->doubted)));
}

struct sure_clock node_read_clock(struct db *db, const struct node *node)
{
    db_select(db, "SELECT sure_time, doubted FROM node WHERE id = $1", VALUES(int_value(node->id)));

    const struct value *row = db_next(db);

    return row ? (struct sure_clock){row[0].number, row[1].number} : (struct sure_clock){0};
}

void nodes_read(struct db *db, struct node_list *list)
{
    db_select(db, "SELECT id, uid, name, revision FROM node ORDER BY id", NULL, 0);
    for (const struct value *row; (row = db_next(db));) {
        struct node *node = ARRAY_PUSH(list->nodes, list->count);

        node->id = row[0].number;
        snprintf(node->uid, sizeof(node->uid), "%.*s", SLICE_ARG(row[1].bytes));
        snprintf(node->name, sizeof(node->name), "%.*s", SLICE_ARG(row[2].bytes));
        node->revision = row[3].number;
    }
}

json_t *nodes_describe(struct db *db, int64_t own_id)
{
    enum { ID, UID, NAME, HEARTBEAT, REPORT, LAST_SEQ };
    uint64_t alive_since = clock_realtime() - MISSED_BEATS_ALLOWED * NODE_HEARTBEAT_INTERVAL;
    json_t *hosts = json_array();

    db_select(db,
              "SELECT id, uid, name, heartbeat, report,"
              " (SELECT seq FROM audit WHERE node = node.id ORDER BY seq DESC LIMIT 1)"
              " FROM node ORDER BY name, id",
              NULL, 0);
    for (const struct value *row; (row = db_next(db));) {
        uint64_t heartbeat = row[HEARTBEAT].number;
        AUTO(json_decref)
        json_t *report = json_loadb(row[REPORT].bytes.ptr, row[REPORT].bytes.len, 0, NULL);
        json_t *host = json_pack("{s:o, s:o, s:b, s:b, s:s?, s:{s:I}}", "node",
                                 text_to_json(row[NAME].bytes), "id", text_to_json(row[UID].bytes),
                                 "self", row[ID].number == own_id, "alive", heartbeat > alive_since,
                                 "heartbeat", heartbeat ? clock_format(heartbeat).text : NULL,
                                 "chain", "seq", (json_int_t)row[LAST_SEQ].number);

        json_object_update_missing(host, report);
        json_array_append_new(hosts, host);
    }
    return hosts;
}
