/* What a run did, from its rows alone: so it is the same at the run's end, after a restart and
 * months later. They are read from the newest back to `run.started`, where the summaries point. */

#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/inquiry.h"
#include "governor/audit/row.h"

#define ENTRIES_MAX 1000 /* Of each list. */
#define EXAMPLE_MAX 200
#define ROWS_IN_A_TURN 20000 /* Then other callers have the lane for a while. */

enum list { HOSTS, USED, REFUSALS, DROPS, DISARMED, LIST_COUNT };

struct list_entry {
    json_t *fields;
    int64_t first_seq, count, failed, input_tokens, output_tokens;
};

struct report {
    struct hashmap lists[LIST_COUNT]; /* What is alike -> struct list_entry */
    int64_t input_tokens, cache_read_tokens, output_tokens, unlisted;
    json_t *facts;  /* NULL until a row is found. */
    json_t *cursor; /* A node's uid -> the lowest seq read so far. */

    const struct node *node;
    int64_t seq;
    bool has_start;
};

static void copy_fields(json_t *to, const json_t *from, const char *const *names)
{
    for (; *names; names++) {
        json_t *field = json_object_get(from, *names);

        if (field && !json_is_null(field))
            json_object_set(to, *names, field);
    }
}
#define COPY_FIELDS(to, from, ...) copy_fields(to, from, (const char *const[]){__VA_ARGS__, NULL})

/* Counts the row. A new entry has no `fields` yet. NULL if the list is full. */
static struct list_entry *count_under(struct report *report, enum list list, struct slice key,
                                      const struct value *stored)
{
    struct list_entry *entry = hashmap_get(&report->lists[list], key);

    if (!entry && report->lists[list].count == ENTRIES_MAX) {
        report->unlisted += row_count(stored);
        return NULL;
    }
    if (!entry)
        hashmap_put(&report->lists[list], key, entry = NEW(struct list_entry));
    entry->first_seq = report->seq;
    entry->count += row_count(stored);
    return entry;
}

/* Rows are alike if these fields are. Takes over `fields`. */
static struct list_entry *count_alike(struct report *report, enum list list, json_t *fields,
                                      const struct value *stored)
{
    AUTO(free) char *key = json_dumps(fields, JSON_COMPACT);
    struct list_entry *entry = count_under(report, list, slice_of(key), stored);

    if (entry && !entry->fields)
        entry->fields = fields;
    else
        json_decref(fields);
    return entry;
}

static bool is_failure(struct value reason)
{
    for (enum refusal each = REFUSAL_NONE + 1; reason.type != VALUE_NULL && each < REFUSAL_COUNT;
         each++)
        if (refusal_is_failure(each) && value_is(reason, refusal_code(each)))
            return true;
    return false;
}

/* A row names several tools with commas between them. */
static void add_used(struct report *report, const struct value *stored, const json_t *extras)
{
    static const enum want_kind kinds[] = {WANT_MODEL, WANT_SERVER_TOOL, WANT_TOOL};

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        const char *kind = want_field(kinds[i]);

        for (struct slice name, names = slice_of(json_text_at(extras, kind)); names.len;) {
            slice_cut(names, ',', &name, &names);
            count_alike(report, USED,
                        json_pack("{s:s,s:o,s:o}", "kind", kind, "name", text_to_json(name),
                                  "provider", value_to_json(stored[ROW_PROVIDER])),
                        stored);
        }
    }
}

/* Nearly all rows come here, so they are not turned into JSON. */
static void add_allowed(struct report *report, const struct value *stored)
{
    const struct value *outcome = stored + STORED_OUTCOME;
    int64_t input = MIN(MAX(outcome[OUTCOME_INPUT_TOKENS].number, 0), UINT32_MAX);
    int64_t output = MIN(MAX(outcome[OUTCOME_OUTPUT_TOKENS].number, 0), UINT32_MAX);
    AUTO(buffer_release) struct buffer key = {0};

    if (outcome[OUTCOME_MORE].type != VALUE_NULL || stored[ROW_DETAIL].type != VALUE_NULL) {
        AUTO(json_decref) json_t *extras = stored_extras(stored);

        add_used(report, stored, extras);
        report->cache_read_tokens +=
            MIN(MAX(json_number_at(extras, "cache_read_tokens"), 0), UINT32_MAX);
    }
    report->input_tokens += input;
    report->output_tokens += output;
    values_encode(&key, VALUES(stored[ROW_HOST], stored[ROW_PORT], stored[ROW_PROVIDER],
                               stored[ROW_VERDICT]));

    struct list_entry *entry = count_under(report, HOSTS, buffer_slice(&key), stored);
    if (!entry)
        return;
    entry->failed += is_failure(stored_reason(stored));
    entry->input_tokens += input;
    entry->output_tokens += output;
    if (!entry->fields) {
        AUTO(json_decref) json_t *row = stored_to_json(stored, report->node);

        entry->fields = json_object();
        COPY_FIELDS(entry->fields, row, "host", "port", "provider", "verdict");
    }
}

static void add_refusal(struct report *report, const struct value *stored)
{
    AUTO(json_decref) json_t *row = stored_to_json(stored, report->node);
    json_t *fields = json_object();

    COPY_FIELDS(fields, row, "path", "host", "port", "provider", "reason", "fetched_by", "lookup");
    for (enum want_kind kind = WANT_MODEL; kind < WANT_KINDS; kind++)
        if (slice_equal(slice_of(json_text_at(row, "refused")), slice_of(want_field(kind))))
            COPY_FIELDS(fields, row, "refused", want_field(kind));
    if (value_is(stored[ROW_VERDICT], "deny")) /* Else it names the rule that allowed it. */
        COPY_FIELDS(fields, row, "rule");
    else if (stored_is_denied_by_address(stored))
        json_object_set_new(fields, "by_address", json_true());

    struct list_entry *entry = count_alike(report, REFUSALS, fields, stored);
    if (entry && stored[ROW_METHOD].type != VALUE_NULL)
        json_object_update_new(
            entry->fields,
            json_pack("{s:o,s:o}", "method", value_to_json(stored[ROW_METHOD]), "target",
                      text_to_json(slice_head(stored[ROW_TARGET].bytes, EXAMPLE_MAX))));
}

static void add_request(struct report *report, const struct value *stored)
{
    struct value reason = stored_reason(stored);
    bool denied = value_is(stored_verdict(stored), "deny");

    if (!denied)
        add_allowed(report, stored);
    /* What was still open at the end was cut for its token. */
    if (denied || (reason.type != VALUE_NULL && !is_failure(reason) &&
                   !value_is(reason, refusal_code(REFUSAL_INVALID_TOKEN))))
        add_refusal(report, stored);
}

static void add_event(struct report *report, const struct value *stored)
{
    AUTO(json_decref) json_t *row = stored_to_json(stored, report->node);
    AUTO(json_decref) json_t *fields = json_object();
    struct value event = stored[ROW_EVENT];

    if (value_is(event, EVENT_DROP)) {
        COPY_FIELDS(fields, row, "layer", "protocol", "direction", "address", "port", "comm");
        count_alike(report, DROPS, TAKE_PTR(fields), stored);
    } else if (value_is(event, EVENT_RUN_DISARMED)) {
        COPY_FIELDS(fields, row, "path", "what", "kept");
        count_alike(report, DISARMED, TAKE_PTR(fields), stored);
    } else if (value_is(event, EVENT_RUN_ENDED)) {
        COPY_FIELDS(report->facts, row, "operator", "user", "exit", "why", "limits", "hidden",
                    "more_hidden", "refused_user_namespaces");
        json_object_set(report->facts, "ended", json_object_get(row, "time"));
    } else if (value_is(event, EVENT_RUN_STARTED)) {
        COPY_FIELDS(report->facts, row, "operator", "user", "uid", "program", "workdir", "home");
        json_object_set(report->facts, "started", json_object_get(row, "time"));
        report->has_start = true;
    }
}

static bool add_row(void *context, const struct value *stored)
{
    struct report *report = context;

    report->seq = stored[STORED_SEQ].number;
    if (!report->facts)
        report->facts = json_pack("{s:o,s:o,s:o}", "sandbox", value_to_json(stored[ROW_SANDBOX]),
                                  "operator", value_to_json(stored[ROW_OPERATOR]), "node",
                                  text_to_json(slice_of(report->node->name)));
    if (value_is(stored[ROW_EVENT], EVENT_ACTIVITY))
        add_request(report, stored);
    else
        add_event(report, stored);
    return !report->has_start;
}

/* Gives true if the node has more rows to read. */
static bool read_node(struct inquiry *inquiry, struct db *db, struct extent extent)
{
    struct report *report = inquiry->state;
    const json_t *reached = json_object_get(report->cursor, extent.node->uid);
    struct scan scan = {&inquiry->filter, .backwards = true, ROWS_IN_A_TURN, add_row, report};

    if (reached)
        extent.upto = json_integer_value(reached) - 1;
    report->node = extent.node;

    bool more = !scan_rows(db, extent, &scan) && !report->has_start;
    json_object_set_new(report->cursor, extent.node->uid, json_integer(more ? report->seq : 0));
    return more;
}

/* This host first: the run is likely to be its own. */
static void read_rows(struct inquiry *inquiry, struct db *db)
{
    AUTO(node_list_release) struct node_list nodes = {0};
    AUTO(free) struct extent *extents = NULL;
    size_t count = inquiry_extents(inquiry, db, &nodes, &extents);
    const struct report *report = inquiry->state;

    for (int own = 1; own >= 0; own--)
        for (size_t i = 0; i < count && !inquiry->unfinished && !report->has_start; i++)
            if ((extents[i].node->id == inquiry->self.id) == own)
                inquiry->unfinished = read_node(inquiry, db, extents[i]);
}

static int by_first_row(const void *left, const void *right)
{
    const struct list_entry *a = left, *b = right;

    return (a->first_seq > b->first_seq) - (a->first_seq < b->first_seq);
}

/* Empties the list. */
static json_t *take_list(struct report *report, enum list list)
{
    struct hashmap *map = &report->lists[list];
    AUTO(free) struct list_entry *entries = xcalloc(map->count + 1, sizeof(*entries));
    struct hashmap_walk walk = {0};
    json_t *listed = json_array();
    size_t count = 0;

    for (struct hashmap_entry *each; (each = hashmap_next(map, &walk));)
        entries[count++] = *(struct list_entry *)each->value;
    hashmap_clear(map, free);
    qsort(entries, count, sizeof(*entries), by_first_row);

    for (const struct list_entry *entry = entries; entry < entries + count; entry++) {
        json_object_set_new(entry->fields, "count", json_integer(entry->count));
        if (list == HOSTS)
            json_object_update_new(entry->fields,
                                   json_pack("{s:I,s:I,s:I}", "failed", (json_int_t)entry->failed,
                                             "input_tokens", (json_int_t)entry->input_tokens,
                                             "output_tokens", (json_int_t)entry->output_tokens));
        json_array_append_new(listed, entry->fields);
    }
    return listed;
}

static void deliver_report(struct inquiry *inquiry, int status)
{
    AUTO(free) struct report *report = inquiry->state;
    struct rpc_call *call = inquiry->call;
    AUTO(json_decref)
    json_t *lists =
        json_pack("{s:o,s:o,s:o,s:o,s:o,s:I,s:I,s:I,s:I}", "hosts", take_list(report, HOSTS),
                  "used", take_list(report, USED), "refusals", take_list(report, REFUSALS), "drops",
                  take_list(report, DROPS), "disarmed", take_list(report, DISARMED), "input_tokens",
                  (json_int_t)report->input_tokens, "cache_read_tokens",
                  (json_int_t)report->cache_read_tokens, "output_tokens",
                  (json_int_t)report->output_tokens, "unlisted", (json_int_t)report->unlisted);

    json_decref(report->cursor);
    json_object_update(report->facts, lists);
    call->result = report->facts;
    if (status < 0)
        call->error = inquiry->job.error;
    else if (!report->facts)
        status = error_set_code(&call->error, ENOENT, "not_found",
                                "there is no run \"%.64s\" for you to see. `tower ps --all` lists "
                                "those that there are.",
                                inquiry->filter.sandbox);
    rpc_finish(call, status);
}

int audit_method_run_report(struct audit *audit, struct rpc_call *call)
{
    struct inquiry plan = {.answer = read_rows, .conclude = deliver_report};
    int status =
        rpc_unpack(call, "{s:s,s?s}", "sandbox", &plan.filter.sandbox, "among", &plan.filter.among);

    if (status < 0 || (status = inquiry_admit(audit, call)) < 0)
        return status;

    struct report *report = plan.state = NEW(struct report);
    report->cursor = json_object();
    plan.call = call;
    plan.lane = audit->store->reporter;
    inquiry_launch(audit, &plan);
    return RPC_LATER;
}
