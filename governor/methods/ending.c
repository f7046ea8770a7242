#include "governor/methods/ending.h"

#include "common/base/memory.h"
#include "governor/audit/methods.h"
#include "governor/verdict/server.h"

#define HIDDEN_MAX 16 /* Of the files that a row names. */
#define SETTLING_STEP (2 * MSEC)
#define SETTLING_MAX SECOND

/* Two reports long: time for an end that the agent has queued, which knows the exit status. */
#define MISSING_MAX (9 * SECOND)

struct ending {
    struct governor *governor;
    char *sandbox;
    uint64_t settles_by; /* Monotonic; 0 until all is stored. */

    struct waiter {
        struct rpc_call *call;
        bool wants_report;
    } * waiters;
    size_t waiter_count;
};

static void ending_free(struct ending *ending)
{
    hashmap_remove(&ending->governor->endings, slice_of(ending->sandbox));
    free(ending->waiters);
    free(ending->sandbox);
    free(ending);
}

static void fail(struct ending *ending, const char *cause)
{
    for (size_t i = 0; i < ending->waiter_count; i++) {
        struct rpc_call *call = ending->waiters[i].call;

        rpc_finish(call, error_set_code(&call->error, EIO, "store_unavailable",
                                        "the end of the run is not recorded yet: %s", cause));
    }
    ending_free(ending);
}

static bool gives_up(struct ending *ending)
{
    bool stopping = ending->governor->stopping;

    if (stopping)
        fail(ending, "the governor is stopping");
    return stopping;
}

/* The gateway may still owe the outcome of the last call, with its tokens. */
static void settle(struct ending *ending)
{
    struct governor *governor = ending->governor;
    bool settled = clock_monotonic() >= ending->settles_by ||
                   !verdict_server_serves(governor->verdicts, slice_of(ending->sandbox));
    size_t left = 0;

    if (gives_up(ending))
        return;
    for (size_t i = 0; i < ending->waiter_count; i++) {
        struct waiter waiter = ending->waiters[i];

        if (waiter.wants_report && !settled) {
            ending->waiters[left++] = waiter;
            continue;
        }

        int r = waiter.wants_report ? audit_method_run_report(governor->audit, waiter.call) : 0;
        if (r != RPC_LATER)
            rpc_finish(waiter.call, r);
    }
    ending->waiter_count = left;
    if (left)
        alarm_set(&governor->settling, SETTLING_STEP);
    else
        ending_free(ending);
}

void endings_settle(void *context)
{
    struct governor *governor = context;
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(&governor->endings, &walk));)
        if (((struct ending *)entry->value)->settles_by)
            settle(entry->value);
}

/* A stale record means that an earlier attempt, whose commit went unanswered, has ended the run. */
static void on_stored(void *context, int status, const struct error *error)
{
    struct ending *ending = context;

    if (status < 0 && status != -ESTALE) {
        fail(ending, error->message);
        return;
    }
    ending->settles_by = clock_monotonic() + SETTLING_MAX;
    settle(ending);
}

static void add_hidden(json_t *row, const json_t *hidden)
{
    size_t count = json_array_size(hidden);
    AUTO(json_decref) json_t *named = json_array();

    for (size_t i = 0; i < count && i < HIDDEN_MAX; i++) {
        const json_t *file = json_array_get(hidden, i);

        json_array_append_new(named,
                              json_pack("{s:o,s:o}", "path", audit_text(json_text_at(file, "path")),
                                        "what", audit_text(json_text_at(file, "what"))));
    }
    if (count > 0)
        json_object_set(row, "hidden", named);
    if (count > HIDDEN_MAX)
        json_object_set_new(row, "more_hidden", json_integer((json_int_t)count - HIDDEN_MAX));
}

/* `told` is what the keeper said of the end: nothing, if it died. */
static json_t *ended_row(const struct run *run, const json_t *told)
{
    const json_t *started = run->started;
    json_t *exit = json_object_get(told, "exit"), *limits = json_object_get(told, "limits");
    AUTO(free) char *stopped = run->stopped_by ? xasprintf("stopped by %s", run->stopped_by) : NULL;
    const char *why = json_text_at(told, "why") ?: stopped;

    if (!why && !exit)
        why = run->of_earlier_boot ? "the host went down" : "its keeper died";

    json_t *row =
        json_pack("{s:s,s:O*,s:O*,s:O*,s:O*,s:O?,s:o*,s:O*}", "event", EVENT_RUN_ENDED, "time",
                  json_object_get(told, "time"), "sandbox", json_object_get(started, "sandbox"),
                  "operator", json_object_get(started, "operator"), "user",
                  json_object_get(started, "user"), "exit", exit, "why",
                  why ? audit_text(why) : NULL, "limits", json_array_size(limits) ? limits : NULL);

    /* So that a list of ended runs needs no other row. */
    json_object_update_new(row, json_pack("{s:O*,s:O*,s:s}", "program",
                                          json_object_get(started, "program"), "workdir",
                                          json_object_get(started, "workdir"), "started",
                                          clock_format(json_number_at(started, "time")).text));
    add_hidden(row, json_object_get(told, "hidden"));
    if (json_is_true(json_object_get(told, "refused_user_namespaces")))
        json_object_set_new(row, "refused_user_namespaces", json_true());
    return row;
}

static void start(struct ending *ending, const json_t *told)
{
    struct governor *governor = ending->governor;
    const struct run *run = runs_find(&governor->runs, slice_of(ending->sandbox));
    AUTO(json_decref) json_t *row = run ? ended_row(run, told) : NULL;
    AUTO(revocation_release) struct revocation change = {0};

    revocation_add_sandbox(&change, &governor->tokens, ending->sandbox);
    if (change.count)
        verdict_server_review(governor->verdicts);
    if (run) {
        *ARRAY_PUSH(change.records, change.count) = run_end_to_record(run);
        audit_sandbox_ended(governor->audit, slice_of(ending->sandbox));
    }
    if (!change.count) {
        on_stored(ending, 0, NULL);
        return;
    }
    audit_change_begin(governor->audit, &(struct audit_change){change.records, change.count});
    if (row)
        audit_event(governor->audit, row);
    audit_change_end(governor->audit, on_stored, ending);
}

static struct ending *ending_new(struct governor *governor, const char *sandbox)
{
    struct ending *ending = NEW(struct ending);

    ending->governor = governor;
    ending->sandbox = xstrdup(sandbox);
    hashmap_put(&governor->endings, slice_of(sandbox), ending);
    return ending;
}

int ending_join(struct rpc_call *call, const char *sandbox, bool wants_report)
{
    struct governor *governor = call->context;
    struct ending *under_way = hashmap_get(&governor->endings, slice_of(sandbox));
    json_int_t number, time = 0;
    const char *why;
    int r = rpc_unpack(call, "{s?I,s?s,s?I,s?[]}", "exit", &number, "why", &why, "time", &time,
                       "limits");

    if (r < 0)
        return r;
    if (time < 0)
        return error_set_code(&call->error, EINVAL, "bad_params", "`time` is before 1970");

    struct ending *ending = under_way ?: ending_new(governor, sandbox);
    *ARRAY_PUSH(ending->waiters, ending->waiter_count) = (struct waiter){call, wants_report};
    if (!under_way)
        start(ending, call->params);
    return RPC_LATER;
}

/* After a power cut, say, the agent's own list of sandboxes may be lost. */
void endings_notice_lost(struct governor *governor, const json_t *sandboxes)
{
    struct hashmap reported = {0};
    struct hashmap_walk walk = {0};
    uint64_t now = clock_monotonic();

    if (!json_is_array(sandboxes) || !store_available(governor->store))
        return;
    for (size_t i = 0; i < json_array_size(sandboxes); i++) {
        json_t *sandbox = json_array_get(sandboxes, i);

        hashmap_put(&reported, slice_of(json_text_at(sandbox, "sandbox")), sandbox);
    }
    for (struct hashmap_entry *entry; (entry = hashmap_next(&governor->runs.by_sandbox, &walk));) {
        struct run *run = entry->value;
        struct slice sandbox = slice_of(entry->key);

        run->missing_since = hashmap_get(&reported, sandbox) ? 0 : run->missing_since ?: now;
        if (run->missing_since && now - run->missing_since >= MISSING_MAX &&
            !hashmap_get(&governor->endings, sandbox))
            start(ending_new(governor, entry->key), NULL);
    }
    hashmap_clear(&reported, NULL);
}
