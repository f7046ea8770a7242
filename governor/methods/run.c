/* The start of a run, what is known of runs, and orders to stop them. ending.c has their ends. */
#include "common/base/memory.h"
#include "governor/methods/change.h"
#include "governor/methods/methods.h"
#include "governor/methods/people.h"
#include "governor/verdict/server.h"

int method_run_begin(struct rpc_call *call)
{
    struct governor *governor = call->context;
    struct token token = {.created = clock_realtime()};
    const struct operator_config *who;
    const char *user, *program, *workdir, *home = NULL;
    json_int_t uid;
    int r = rpc_unpack(call, "{s:s,s:s,s:s,s:I,s:s,s:s,s?s}", "sandbox", &token.sandbox, "operator",
                       &token.operator_name, "user", &user, "uid", &uid, "program", &program,
                       "workdir", &workdir, "home", &home);

    if (r >= 0)
        r = config_require_operator(governor->policy->config, token.operator_name, &who,
                                    &call->error);
    if (r < 0 || (r = require_store(call)) < 0)
        return r;
    if (!*token.sandbox || runs_find(&governor->runs, slice_of(token.sandbox)))
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "the sandbox's name is empty, or has a run already");

    AUTO(secret_free) struct secret *text = token_generate(&governor->tokens, &token);
    AUTO(json_decref)
    json_t *started = json_pack(
        "{s:s,s:I,s:s,s:s,s:o,s:I,s:o,s:o,s:o*,s:s}", "event", EVENT_RUN_STARTED, "time",
        (json_int_t)token.created, "sandbox", token.sandbox, "operator", who->name, "user",
        audit_text(user), "uid", uid, "program", audit_text(program), "workdir",
        audit_text(workdir), "home", home ? audit_text(home) : NULL, "token_id", token.id.text);
    struct record records[] = {
        token_to_record(&token),
        run_to_record(&governor->runs, store_node_id(governor->store), started),
    };

    call->result = json_pack("{s:s}", "token", text->bytes);
    change_begin(call, records, ARRAY_LEN(records));
    audit_event(governor->audit, started);
    return change_end(call);
}

static json_t *run_describe(const struct run *run)
{
    json_t *shown =
        json_pack("{s:s}", "started", clock_format(json_number_at(run->started, "time")).text);

    json_object_update(shown, run->started);
    json_object_del(shown, "event");
    json_object_del(shown, "time");
    if (run->stopped_by)
        json_object_set_new(shown, "stopped_by", json_string(run->stopped_by));
    return shown;
}

static void list_runs(const struct rpc_call *call, const struct hashmap *runs, bool with_nodes,
                      json_t *listed)
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(runs, &walk));) {
        const struct run *run = entry->value;

        if (run->of_earlier_boot || !may_see(call, json_text_at(run->started, "operator")))
            continue;

        json_t *shown = run_describe(run);
        if (with_nodes)
            json_object_set_new(shown, "node_id", json_string(run->node_id));
        json_array_append_new(listed, shown);
    }
}

int method_run_list(struct rpc_call *call)
{
    const struct governor *governor = call->context;
    const char *scope = "host";
    int r = rpc_unpack(call, "{s?s}", "scope", &scope);

    if (r < 0 || (r = require_store(call)) < 0)
        return r;

    bool fleet = strcmp(scope, "fleet") == 0;
    if (!fleet && strcmp(scope, "host") != 0)
        return error_set_code(&call->error, EINVAL, "bad_params", "`scope` is host or fleet");

    json_t *listed = json_array();
    list_runs(call, &governor->runs.by_sandbox, fleet, listed);
    if (fleet)
        list_runs(call, &governor->runs.elsewhere, fleet, listed);
    sort_by_fields(listed, (const char *const[]){"started", NULL});
    call->result =
        json_pack("{s:o,s:s}", "runs", listed, "node_id", store_node_id(governor->store));
    return 0;
}

/* It loses the gateway at once, even if no tower-agent is there to fetch the order. */
int method_run_stop(struct rpc_call *call)
{
    struct governor *governor = call->context;
    AUTO(free) char *actor = change_actor(call);
    struct revocation change = {0};
    const char *sandbox;
    int r = rpc_unpack(call, "{s:s}", "sandbox", &sandbox);

    if (r < 0 || (r = require_store(call)) < 0)
        return r;

    const struct run *run = runs_find_anywhere(&governor->runs, slice_of(sandbox));
    if (!run)
        return error_set_code(&call->error, ENOENT, "not_found",
                              "no run called %.64s is under way. `tower ps` lists them.", sandbox);

    const char *operator_name = json_text_at(run->started, "operator");
    revocation_add_sandbox(&change, &governor->tokens, sandbox);
    verdict_server_review(governor->verdicts);
    *ARRAY_PUSH(change.records, change.count) = run_stop_to_record(sandbox, actor);
    change_begin(call, change.records, change.count);
    free(change.records);
    change_add_row(call, operator_name, "run.stop", "%s of operator %s", sandbox, operator_name);
    return change_end(call);
}

int method_host_orders(struct rpc_call *call)
{
    const struct governor *governor = call->context;
    struct hashmap_walk walk = {0};
    json_t *stops = json_array();

    for (struct hashmap_entry *entry; (entry = hashmap_next(&governor->runs.by_sandbox, &walk));) {
        const struct run *run = entry->value;

        if (run->stopped_by)
            json_array_append_new(
                stops, json_pack("{s:s,s:s}", "run", entry->key, "actor", run->stopped_by));
    }
    call->result = json_pack("{s:o}", "stop", stops);
    return 0;
}
