/* `audit.append`: rows from the agent, from a run's keeper, and of changes made outside the
 * governor. */

#include <stdio.h>

#include "common/base/memory.h"
#include "governor/audit/counters.h"
#include "governor/audit/methods.h"
#include "governor/audit/row.h"
#include "governor/audit/state.h"

#define EVENTS_MAX 1024
#define DETAIL_MAX 8192

struct append {
    struct audit *audit;
    struct rpc_call *call;
    json_t *events;
    const char *drops; /* The id, if it is a batch of the agent's. */
};

/* The fields that have a column, so that filters see them. The rest goes into `detail`. */
static const struct {
    const char *name;
    enum row_field field;
    json_type type;
} columns[] = {
    {"event", ROW_EVENT, JSON_STRING},     {"time", ROW_TIME, JSON_INTEGER},
    {"count", ROW_COUNT, JSON_INTEGER},    {"operator", ROW_OPERATOR, JSON_STRING},
    {"sandbox", ROW_SANDBOX, JSON_STRING}, {"address", ROW_HOST, JSON_STRING},
    {"port", ROW_PORT, JSON_INTEGER},      {"layer", ROW_LAYER, JSON_STRING},
    {"cgroup", ROW_CGROUP, JSON_STRING},
};

static bool may_write(enum role role, const char *event)
{
    if (!strcmp(event, EVENT_DROP) || !strcmp(event, EVENT_TAMPER) ||
        !strcmp(event, EVENT_CONTAINER_LIMIT))
        return role == ROLE_AGENT || role == ROLE_ADMIN;
    return (!strcmp(event, EVENT_ADMIN) || !strcmp(event, EVENT_RUN_DISARMED)) &&
           role == ROLE_ADMIN;
}

json_t *audit_text(const char *text)
{
    AUTO(buffer_release) struct buffer whole = {0}, cut = {0};

    text_escape(&whole, slice_of(text));
    text_escape(&cut, slice_head(buffer_slice(&whole), TEXT_MAX));
    return json_sprintf("%s%s", buffer_string(&cut), buffer_len(&whole) > TEXT_MAX ? "..." : "");
}

/* Or a run could keep a file out of the log by giving it a long name. */
static void cut_texts(json_t *event)
{
    const char *name;
    json_t *field;

    json_object_foreach(event, name, field)
        if (json_is_string(field))
            json_object_set_new(event, name, audit_text(json_string_value(field)));
}

static int check_event(struct rpc_call *call, json_t *event)
{
    const char *name = json_text_at(event, "event");

    if (!name || !may_write(call->role, name))
        return error_set_code(&call->error, EPERM, "bad_params",
                              "The %s role cannot append the event `%s`.", role_name(call->role),
                              name ?: "");
    for (size_t i = 0; i < ARRAY_LEN(columns); i++) {
        const json_t *field = json_object_get(event, columns[i].name);

        if (field && (json_typeof(field) != columns[i].type || json_integer_value(field) < 0))
            return error_set_code(&call->error, EINVAL, "bad_params", "`%s` must be %s.",
                                  columns[i].name,
                                  columns[i].type == JSON_STRING ? "text" : "a number from 0");
    }
    if (!strcmp(name, EVENT_RUN_DISARMED))
        cut_texts(event);
    if (json_dumpb(event, NULL, 0, JSON_COMPACT) > DETAIL_MAX)
        return error_set_code(&call->error, EMSGSIZE, "too_large",
                              "An event may take at most %d bytes.", DETAIL_MAX);
    return 0;
}

static int check_events(struct rpc_call *call, json_t *events, const char *id)
{
    if (!json_is_array(events) || json_array_size(events) > EVENTS_MAX ||
        (id && (!*id || strlen(id) > APPEND_ID_MAX)))
        return error_set_code(
            &call->error, EINVAL, "bad_params",
            "`events` is a list of at most %d, and `batch` at most %d characters.", EVENTS_MAX,
            APPEND_ID_MAX);
    for (size_t i = 0; i < json_array_size(events); i++) {
        int status = check_event(call, json_array_get(events, i));

        if (status < 0)
            return status;
    }
    return 0;
}

void audit_event(struct audit *audit, json_t *event)
{
    AUTO(json_decref) json_t *rest = json_copy(event);
    AUTO(buffer_release) struct buffer cleaned = {0};
    struct value row[ROW_FIELDS] = {[ROW_TIME] = int_value(clock_realtime())};

    for (size_t i = 0; i < ARRAY_LEN(columns); i++) {
        const json_t *field = json_object_get(event, columns[i].name);

        if (field)
            row[columns[i].field] = json_is_string(field) ? string_value(json_string_value(field))
                                                          : int_value(json_integer_value(field));
        json_object_del(rest, columns[i].name);
    }

    AUTO(free) char *detail = json_object_size(rest) ? json_dumps(rest, JSON_COMPACT) : NULL;

    row[ROW_DETAIL] = string_value(detail);
    row_clean(row, &cleaned);

    /* A runtime can cause these two without end. But the agent offers a failed batch again and
     * again, which must not spend its allowance. */
    if ((value_is(row[ROW_EVENT], EVENT_DROP) || value_is(row[ROW_EVENT], EVENT_RUN_DISARMED)) &&
        !audit_is_failing(audit))
        queue_foldable(audit, row, (struct batch_entry){0});
    else
        queue_row(audit, row, (struct batch_entry){0});
}

static void on_stored(void *context, int status, const struct error *error)
{
    AUTO(free) struct append *append = context;
    struct audit *audit = append->audit;

    for (size_t i = 0; status == 0 && i < json_array_size(append->events); i++)
        counters_add_event(json_array_get(append->events, i));
    if (status == -EALREADY)
        status = 0;
    if (status < 0)
        error_format(&append->call->error, -status, "store_unavailable",
                     "The audit log cannot be written. %s", error->message);
    else if (append->drops)
        snprintf(audit->last_drops, sizeof(audit->last_drops), "%s", append->drops);
    rpc_finish(append->call, status);
}

int audit_method_append(struct audit *audit, struct rpc_call *call)
{
    const char *id = NULL;
    json_t *events = NULL;
    int status = rpc_unpack(call, "{s:o, s?s}", "events", &events, "batch", &id);

    if (status == 0)
        status = check_events(call, events, id);
    /* A receipt comes too late for drops that were folded into a count. */
    if (status < 0 || (id && !strcmp(id, audit->last_drops)))
        return status;

    /* Several may deliver a change's row, in any order. The agent's batches come one by one. */
    bool is_change =
        slice_equal(slice_of(json_text_at(json_array_get(events, 0), "event")), SLICE(EVENT_ADMIN));
    struct append *append = NEW(struct append);

    *append = (struct append){audit, call, events, is_change ? NULL : id};
    audit_change_begin(audit,
                       &(struct audit_change){.slot = is_change ? id : "agent", id, is_change});
    for (size_t i = 0; i < json_array_size(events); i++)
        audit_event(audit, json_array_get(events, i));
    audit_change_end(audit, on_stored, append);
    return RPC_LATER;
}
