/* The start of a run, and what is known of runs. ending.c has their ends. */
#include "governor/methods/change.h"
#include "governor/methods/methods.h"
#include "governor/methods/people.h"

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
    return shown;
}

int method_run_list(struct rpc_call *call)
{
    const struct governor *governor = call->context;
    struct hashmap_walk walk = {0};
    int r = require_store(call);

    if (r < 0)
        return r;

    json_t *listed = json_array();
    for (struct hashmap_entry *entry; (entry = hashmap_next(&governor->runs.by_sandbox, &walk));) {
        const struct run *run = entry->value;

        if (!run->of_earlier_boot && may_see(call, json_text_at(run->started, "operator")))
            json_array_append_new(listed, run_describe(run));
    }
    sort_by_fields(listed, (const char *const[]){"started", NULL});
    call->result =
        json_pack("{s:o,s:s}", "runs", listed, "node_id", store_node_id(governor->store));
    return 0;
}
