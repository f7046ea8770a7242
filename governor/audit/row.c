#include "governor/audit/row.h"

#include "common/wire/refusal.h"
#include <inttypes.h>

static const char *const field_names[ROW_FIELDS] = {
    [ROW_TIME] = "time",
    [ROW_COUNT] = "count",
    [ROW_EVENT] = "event",
    [ROW_OPERATOR] = "operator",
    [ROW_COMPANY] = "company",
    [ROW_TENANT_USER] = "tenant_user",
    [ROW_AGENT_PROFILE] = "agent_profile",
    [ROW_ENVIRONMENT] = "environment",
    [ROW_SANDBOX] = "sandbox",
    [ROW_TOKEN_ID] = "token_id",
    [ROW_PATH] = "path",
    [ROW_HOST] = "host",
    [ROW_PORT] = "port",
    [ROW_PROVIDER] = "provider",
    [ROW_METHOD] = "method",
    [ROW_TARGET] = "target",
    [ROW_VERDICT] = "verdict",
    [ROW_REASON] = "reason",
    [ROW_RULE] = "rule",
    [ROW_LAYER] = "layer",
    [ROW_CGROUP] = "cgroup",
    [ROW_DETAIL] = "detail",
};

/* Every request's row has these, as null where they are not known. */
static const bool in_every_request[ROW_FIELDS] = {
    [ROW_OPERATOR] = true,      [ROW_COMPANY] = true,     [ROW_TENANT_USER] = true,
    [ROW_AGENT_PROFILE] = true, [ROW_ENVIRONMENT] = true, [ROW_PATH] = true,
    [ROW_HOST] = true,          [ROW_PORT] = true,        [ROW_VERDICT] = true,
    [ROW_REASON] = true,
};

int64_t first_row_above(struct db *db, int64_t node, int64_t floor)
{
    return db_number(db, "SELECT seq FROM audit WHERE node = $1 AND seq > $2 ORDER BY seq LIMIT 1",
                     VALUES(int_value(node), int_value(floor)));
}

const char *row_field_name(enum row_field field)
{
    return field_names[field];
}

static bool is_plain(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if ((uint8_t)(text.ptr[i] - ' ') > '~' - ' ')
            return false;
    return text.len <= TEXT_MAX;
}

static void append_cleaned(struct buffer *out, struct value value)
{
    AUTO(buffer_release) struct buffer text = {0};

    if (value.type == VALUE_TEXT) {
        text_escape(&text, slice_head(value.bytes, TEXT_MAX));
        if (value.bytes.len > TEXT_MAX)
            buffer_append(&text, SLICE("..."));
        value.bytes = buffer_slice(&text);
    }
    values_encode(out, &value, 1);
}

void row_clean(struct value *row, struct buffer *storage)
{
    bool plain = true;

    for (enum row_field field = 0; field < ROW_DETAIL; field++)
        plain &= is_plain(row[field].bytes);
    if (plain)
        return;
    for (enum row_field field = 0; field < ROW_DETAIL; field++)
        append_cleaned(storage, row[field]);

    struct cursor cursor = cursor_of(buffer_slice(storage));

    values_decode(&cursor, row, ROW_DETAIL);
}

struct value stored_verdict(const struct value *stored)
{
    return stored[STORED_OUTCOME + OUTCOME_DENIED].number == 1 ? string_value("deny")
                                                               : stored[ROW_VERDICT];
}

struct value stored_reason(const struct value *stored)
{
    struct value later = stored[STORED_OUTCOME + OUTCOME_REASON];

    return later.type == VALUE_NULL ? stored[ROW_REASON] : later;
}

json_t *value_to_json(struct value value)
{
    if (value.type == VALUE_INT)
        return json_integer(value.number);
    return value.type == VALUE_NULL ? json_null() : text_to_json(value.bytes);
}

static void set_if_known(json_t *object, const char *name, struct value value)
{
    if (value.type != VALUE_NULL)
        json_object_set_new_nocheck(object, name, value_to_json(value));
}

static void add_fields(json_t *object, const struct value *stored, bool is_request)
{
    for (enum row_field field = ROW_OPERATOR; field < ROW_DETAIL; field++) {
        const char *name = field == ROW_HOST && !is_request ? "address" : field_names[field];
        struct value value = field == ROW_VERDICT  ? stored_verdict(stored)
                             : field == ROW_REASON ? stored_reason(stored)
                                                   : stored[field];

        if (value.type != VALUE_NULL || (is_request && in_every_request[field]))
            json_object_set_new_nocheck(object, name, value_to_json(value));
    }
    set_if_known(object, "count", stored[ROW_COUNT]);
}

/* With `always`, what is not known is null, so that a script finds every field in every row. */
static void add_outcome(json_t *object, const struct value *outcome, bool always)
{
    static const struct {
        const char *name;
        int field;
    } shown[] = {
        {"status", OUTCOME_STATUS},
        {"request_bytes", OUTCOME_REQUEST_BYTES},
        {"response_bytes", OUTCOME_RESPONSE_BYTES},
        {"duration_us", OUTCOME_DURATION},
        {"input_tokens", OUTCOME_INPUT_TOKENS},
        {"output_tokens", OUTCOME_OUTPUT_TOKENS},
    };

    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        if (always || outcome[shown[i].field].type != VALUE_NULL)
            json_object_set_new_nocheck(object, shown[i].name,
                                        value_to_json(outcome[shown[i].field]));
}

json_t *stored_extras(const struct value *stored)
{
    const struct slice parts[] = {stored[ROW_DETAIL].bytes,
                                  stored[STORED_OUTCOME + OUTCOME_MORE].bytes};
    json_t *extras = json_object();

    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (parts[i].len)
            json_object_update_missing_new(extras, json_loadb(parts[i].ptr, parts[i].len, 0, NULL));
    return extras;
}

/* A host that a provider fetches from has a row, but no request of its own. */
bool stored_is_denied_by_address(const struct value *stored)
{
    return !value_is(stored[ROW_VERDICT], "deny") && value_is(stored_verdict(stored), "deny") &&
           value_is(stored_reason(stored), refusal_code(REFUSAL_HOST_NOT_ALLOWED));
}

bool stored_awaits_outcome(const struct value *stored)
{
    return value_is(stored[ROW_EVENT], EVENT_ACTIVITY) && !value_is(stored[ROW_VERDICT], "deny") &&
           stored[STORED_OUTCOME + OUTCOME_SEQ].type == VALUE_NULL &&
           !slice_starts_with(stored[ROW_DETAIL].bytes, SLICE("{\"fetched_by\""));
}

json_t *stored_to_json(const struct value *stored, const struct node *node)
{
    int64_t seq = stored[STORED_SEQ].number;
    bool is_request = value_is(stored[ROW_EVENT], EVENT_ACTIVITY);
    bool is_call = value_is(stored[ROW_PATH], "provider") || value_is(stored[ROW_PATH], "region");
    json_t *object = json_pack("{s:I, s:s, s:o}", "seq", (json_int_t)seq, "time",
                               clock_format(stored[ROW_TIME].number).text, "event",
                               value_to_json(stored[ROW_EVENT]));

    if (is_request)
        json_object_set_new(object, "request_id", json_sprintf("%s-%" PRId64, node->uid, seq));
    add_fields(object, stored, is_request);
    add_outcome(object, stored + STORED_OUTCOME, is_call);
    if (is_call)
        json_object_update_missing_new(object,
                                       json_pack("{s:n,s:n,s:n}", "provider", "method", "target"));
    json_object_set_new(object, "node", text_to_json(slice_of(node->name)));
    json_object_update_missing_new(object, stored_extras(stored));
    if (stored[STORED_OUTCOME + OUTCOME_INPUT_TOKENS].type != VALUE_NULL)
        json_object_update_missing_new(object, json_pack("{s:i}", "cache_read_tokens", 0));
    return object;
}
