/* The columns of the log, and a row as people and programs see it. */
#pragma once

#include "common/base/text.h"
#include "governor/store/node.h"

#define EVENT_ACTIVITY "activity.logged"
#define EVENT_DROP "kernel.drop"
#define EVENT_TAMPER "kernel.tamper"
#define EVENT_CONTAINER_LIMIT "container.limit"
#define EVENT_ADMIN "admin.action"
#define EVENT_RUN_DISARMED "run.disarmed"
#define EVENT_TRIMMED "log.trimmed"
#define EVENT_ENDED "activity.ended" /* Never stored: it brings a follower a late outcome. */

#define TEXT_MAX 1024 /* What a runtime puts in a field is cut here. */

/* What a row says. The order is part of the chain's format. */
enum row_field {
    ROW_TIME,
    ROW_COUNT, /* NULL for one. */
    ROW_EVENT,
    ROW_OPERATOR,
    ROW_COMPANY,
    ROW_TENANT_USER,
    ROW_AGENT_PROFILE,
    ROW_ENVIRONMENT,
    ROW_SANDBOX,
    ROW_TOKEN_ID,
    ROW_PATH,
    ROW_HOST, /* For a drop, its address. */
    ROW_PORT,
    ROW_PROVIDER,
    ROW_METHOD,
    ROW_TARGET,
    ROW_VERDICT,
    ROW_REASON,
    ROW_RULE,
    ROW_LAYER,
    ROW_CGROUP,
    ROW_DETAIL, /* A JSON object of whatever has no column. */
    ROW_FIELDS,
};

#define ROW_COLUMNS                                                                                \
    "time, count, event, operator, company, tenant_user, agent_profile, environment, sandbox,"     \
    " token_id, path, host, port, provider, method, target, verdict, reason, rule, layer, cgroup," \
    " detail"

/* What became of a request. Stored beside its row, so that no row is ever rewritten. */
enum outcome_field {
    OUTCOME_SEQ,
    OUTCOME_DENIED, /* 1 if the gateway refused what the governor had allowed. */
    OUTCOME_REASON,
    OUTCOME_STATUS,
    OUTCOME_REQUEST_BYTES,
    OUTCOME_RESPONSE_BYTES,
    OUTCOME_DURATION,
    OUTCOME_INPUT_TOKENS,
    OUTCOME_OUTPUT_TOKENS,
    OUTCOME_MORE, /* A JSON object of whatever has no column. */
    OUTCOME_FIELDS,
};

#define OUTCOME_COLUMNS                                                                            \
    "seq, denied, reason, status, request_bytes, response_bytes, duration, input_tokens,"          \
    " output_tokens, more"

/* A row with its outcome, as SELECT_STORED gives it. */
enum stored_column {
    STORED_OUTCOME = ROW_FIELDS, /* The first of its fields. */
    STORED_OUTCOME_MAC = STORED_OUTCOME + OUTCOME_FIELDS,
    STORED_SEQ,
    STORED_CLOSES,
    STORED_MAC,
};

#define SELECT_JOINED(join)                                                                        \
    "SELECT time, count, event, operator, company, tenant_user, agent_profile, environment,"       \
    " sandbox, token_id, path, host, port, provider, method, target, verdict, a.reason, rule,"     \
    " layer, cgroup, detail, o.seq, denied, o.reason, status, request_bytes, response_bytes,"      \
    " duration, input_tokens, output_tokens, more, o.mac, a.seq, closes, a.mac"                    \
    " FROM audit a LEFT JOIN " join " WHERE a.node = $1 AND a.seq > $2 AND a.seq <= $3"

/* LIMIT holds PostgreSQL to one look-up for each row. A plain join takes it quadratic time while
 * its statistics say that the tables are empty. */
#define POSTGRES_OUTCOME                                                                           \
    "LATERAL (SELECT * FROM outcome WHERE node = $1 AND seq = a.seq LIMIT 1) o ON true"
#define SQLITE_OUTCOME "outcome o ON o.node = $1 AND o.seq = a.seq"

/* The rows of node $1 above seq $2, up to seq $3. `rest` is a literal that ends the statement. */
#define SELECT_STORED(db, rest)                                                                    \
    (db_is_shared(db) ? SELECT_JOINED(POSTGRES_OUTCOME) rest : SELECT_JOINED(SQLITE_OUTCOME) rest)

static inline bool value_is(struct value value, const char *text)
{
    return slice_equal(value.bytes, slice_of(text));
}

/* How many events the row stands for; bounded, so that sums cannot overflow. */
static inline int64_t row_count(const struct value *row)
{
    int64_t count = row[ROW_COUNT].number;

    return count < 1 ? 1 : count > UINT32_MAX ? UINT32_MAX : count;
}

/* The seq of the node's first row above `floor`, or 0. */
int64_t first_row_above(struct db *db, int64_t node, int64_t floor);

/* Makes the fields valid, printable text of bounded length. They may then point into `storage`. */
void row_clean(struct value *row, struct buffer *storage);

/* Each takes a stored row, and lets its outcome have the last word. */
struct value stored_verdict(const struct value *stored);
struct value stored_reason(const struct value *stored);
bool stored_awaits_outcome(const struct value *stored);
bool stored_is_denied_by_address(const struct value *stored); /* That its name resolved to. */
json_t *stored_to_json(const struct value *stored, const struct node *node);

/* What a stored row and its outcome hold beyond their columns, as one object. */
json_t *stored_extras(const struct value *stored);

json_t *value_to_json(struct value value);

/* The name of the field's column, which is also its name in JSON. */
const char *row_field_name(enum row_field field);
