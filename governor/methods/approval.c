#include "governor/verdict/approval.h"
#include "governor/methods/change.h"
#include "governor/methods/methods.h"

static int find_waiting(struct rpc_call *call, const char *id, const struct approval **approval)
{
    *approval = hashmap_get(&((struct governor *)call->context)->approvals, slice_of(id));
    if (*approval && approval_waits(*approval, clock_realtime()))
        return 0;
    return error_set_code(&call->error, ENOENT, "not_found",
                          "no request \"%.64s\" is waiting: it may have been decided, withdrawn or "
                          "timed out. `tower approvals` shows those that are.",
                          id);
}

int method_approval_list(struct rpc_call *call)
{
    const struct governor *governor = call->context;
    const struct approval *only = NULL;
    struct hashmap_walk walk = {0};
    uint64_t now = clock_realtime();
    const char *id = NULL;
    json_t *listed;
    int r = rpc_unpack(call, "{s?s}", "id", &id);

    if (r < 0 || (r = require_store(call)) < 0 || (id && (r = find_waiting(call, id, &only)) < 0))
        return r;
    listed = json_array();
    for (struct hashmap_entry *entry; (entry = hashmap_next(&governor->approvals, &walk));)
        if (only ? entry->value == only : approval_waits(entry->value, now))
            json_array_append_new(listed, approval_describe(entry->value));
    sort_by_fields(listed, (const char *const[]){"created", NULL});
    call->result = json_pack("{s:o}", "approvals", listed);
    return 0;
}

static int decide(struct rpc_call *call, bool approved)
{
    AUTO(free) char *actor = change_actor(call);
    const struct approval *approval;
    struct record decision;
    const char *id;
    int r = rpc_unpack(call, "{s:s}", "id", &id);

    if (r < 0 || (r = require_store(call)) < 0 || (r = find_waiting(call, id, &approval)) < 0)
        return r;
    call->result = approval_describe(approval);
    decision = approval_decision(approval, approved, actor);
    change_begin(call, &decision, 1);
    change_add_row(
        call, approved ? "approval.approve" : "approval.deny", "%s for %s: %s%s%s%.200s", id,
        approval_text(approval->stored, "operator"), approval_text(approval->stored, "method"),
        *approval_text(approval->stored, "method") ? " " : "",
        approval_text(approval->stored, "host"), approval_text(approval->stored, "target"));
    return change_end(call);
}

int method_approval_approve(struct rpc_call *call)
{
    return decide(call, true);
}

int method_approval_deny(struct rpc_call *call)
{
    return decide(call, false);
}
