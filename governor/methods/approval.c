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

/* Only a question can be answered for a time. */
static int plan_grant(struct rpc_call *call, const json_t *question, json_int_t ttl,
                      struct grant_terms *terms)
{
    if (!json_is_true(json_object_get(question, "ask")))
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "a rule with `approve` holds this, and wants an answer each time. "
                              "Leave out --for.");
    terms->operator_name = approval_text(question, "operator");
    terms->host = approval_text(question, "host");
    terms->port = json_number_at(question, "port");
    terms->may_be_private = json_is_true(json_object_get(question, "private"));
    terms->tls = json_is_true(json_object_get(question, "tls"));
    terms->created = clock_realtime();
    return change_expiry(call, ttl, terms->created, &terms->expires);
}

static int decide(struct rpc_call *call, bool approved)
{
    const struct governor *governor = call->context;
    bool grants = approved && json_object_get(call->params, "ttl_seconds");
    AUTO(free) char *actor = change_actor(call);
    struct grant_terms terms = {.actor = actor};
    const struct approval *approval;
    struct record_id grant_id = {0};
    struct record records[2];
    size_t count = 0;
    json_int_t ttl = 0;
    const char *id;
    int r = rpc_unpack(call, "{s:s,s?I}", "id", &id, "ttl_seconds", &ttl);

    if (r < 0 || (r = require_store(call)) < 0 || (r = find_waiting(call, id, &approval)) < 0 ||
        (grants && (r = plan_grant(call, approval->stored, ttl, &terms)) < 0))
        return r;
    call->result = approval_describe(approval);

    /* The grant comes first, so that the connections that wait go under it, and end with it. */
    if (grants) {
        grant_id = grants_id_for(&governor->grants, &terms);
        records[count++] = grant_to_record(grant_id.text, &terms);
        json_object_set_new(call->result, "grant", grant_describe(grant_id.text, &terms));
    }
    records[count++] = approval_decision(approval, approved, actor);
    change_begin(call, records, count);
    change_add_row(
        call, approval_text(approval->stored, "operator"),
        approved ? "approval.approve" : "approval.deny", "%s for %s: %s%s%s%.200s", id,
        approval_text(approval->stored, "operator"), approval_text(approval->stored, "method"),
        *approval_text(approval->stored, "method") ? " " : "",
        approval_text(approval->stored, "host"), approval_text(approval->stored, "target"));
    if (grants) {
        AUTO(free) char *subject = grant_subject(grant_id.text, &terms);

        change_add_row(call, terms.operator_name, "grant.create", "%s", subject);
    }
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
