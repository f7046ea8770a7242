#include "governor/methods/methods.h"

#include "governor/audit/methods.h"
#include "governor/methods/ending.h"
#include "governor/methods/people.h"
#include "governor/verdict/server.h"

static struct audit *audit_of(const struct rpc_call *call)
{
    return ((struct governor *)call->context)->audit;
}

/* The agent's last report may still list a run that is over. */
static json_t *host_as_reported(const struct rpc_call *call)
{
    const struct governor *governor = call->context;
    json_t *host = narrow_report(call, governor->report);
    json_t *sandboxes = json_object_get(host, "sandboxes");

    for (size_t i = json_array_size(sandboxes); i-- > 0;)
        if (!runs_find(&governor->runs,
                       slice_of(json_text_at(json_array_get(sandboxes, i), "sandbox"))))
            json_array_remove(sandboxes, i);
    return host;
}

static int method_status(struct rpc_call *call)
{
    const struct governor *governor = call->context;

    call->result = json_pack("{s:s,s:o,s:o}", "version", TOWER_VERSION, "store",
                             store_status(governor->store), "audit", audit_status(governor->audit));
    if (call->role == ROLE_USER) {
        json_object_del(json_object_get(call->result, "audit"), "seq");
        json_object_del(json_object_get(call->result, "audit"), "checkpoint_seq");
    } else {
        json_object_update_new(call->result, verdict_server_status(governor->verdicts));
    }

    /* The agent and vaultd do not answer people themselves. */
    if (call->by_person && governor_current_report(governor))
        json_object_set_new(call->result, "host", host_as_reported(call));
    return 0;
}

static int method_host_report(struct rpc_call *call)
{
    struct governor *governor = call->context;

    json_decref(governor->report);
    governor->report = json_incref(call->params);
    governor->report_time = clock_monotonic();
    store_report(governor->store, call->params);
    endings_notice_lost(governor, json_object_get(call->params, "sandboxes"));
    return 0;
}

#define LOG_METHOD(name)                                                                           \
    static int method_audit_##name(struct rpc_call *call)                                          \
    {                                                                                              \
        int r = narrow_query(call);                                                                \
                                                                                                   \
        return r < 0 ? r : audit_method_##name(audit_of(call), call);                              \
    }
LOG_METHOD(append)
LOG_METHOD(query)
LOG_METHOD(history)
LOG_METHOD(counts)
LOG_METHOD(verify)
LOG_METHOD(run_report)

static void narrow_hosts(struct rpc_call *call)
{
    json_t *host;
    size_t i;

    json_array_foreach(json_object_get(call->result, "hosts"), i, host) {
        json_t *narrowed = narrow_report(call, host);

        for (const char *const *name =
                 (const char *const[]){"node", "id", "self", "alive", "heartbeat", NULL};
             *name; name++)
            json_object_set(narrowed, *name, json_object_get(host, *name));
        json_array_set_new(json_object_get(call->result, "hosts"), i, narrowed);
    }
}

static int method_host_list(struct rpc_call *call)
{
    if (call->role == ROLE_USER)
        call->amend = narrow_hosts;
    return audit_method_hosts(audit_of(call), call);
}

/* The gateway is in no row: it can neither mint a token nor approve a request. A method
 * with ROLE_USER must keep to what people.h allows. */
const struct rpc_method governor_methods[] = {
    {"status", ROLE_ADMIN | ROLE_PANEL | ROLE_USER, method_status},
    {"reload", ROLE_ADMIN, method_reload},
    {"policy.explain", ROLE_ADMIN | ROLE_PANEL | ROLE_USER, method_explain},
    {"usage.list", ROLE_ADMIN | ROLE_PANEL | ROLE_USER, method_usage},

    {"token.create", ROLE_ADMIN, method_token_create},
    {"token.list", ROLE_ADMIN | ROLE_PANEL, method_token_list},
    {"token.revoke", ROLE_ADMIN | ROLE_PANEL, method_token_revoke},
    {"token.link", ROLE_ADMIN, method_token_link},
    {"sandbox.end", ROLE_ADMIN | ROLE_AGENT, method_sandbox_end},

    {"run.begin", ROLE_ADMIN, method_run_begin},
    {"run.end", ROLE_ADMIN, method_run_end},
    {"run.list", ROLE_ADMIN | ROLE_PANEL | ROLE_USER, method_run_list},
    {"run.stop", ROLE_ADMIN | ROLE_PANEL, method_run_stop},
    {"run.show", ROLE_ADMIN | ROLE_PANEL | ROLE_USER, method_audit_run_report},

    {"grant.create", ROLE_ADMIN | ROLE_PANEL, method_grant_create},
    {"grant.list", ROLE_ADMIN | ROLE_PANEL, method_grant_list},
    {"grant.revoke", ROLE_ADMIN | ROLE_PANEL, method_grant_revoke},

    {"approval.list", ROLE_ADMIN | ROLE_PANEL, method_approval_list},
    {"approval.approve", ROLE_ADMIN | ROLE_PANEL, method_approval_approve},
    {"approval.deny", ROLE_ADMIN | ROLE_PANEL, method_approval_deny},

    {"audit.append", ROLE_ADMIN | ROLE_AGENT, method_audit_append},
    {"audit.query", ROLE_ADMIN | ROLE_PANEL | ROLE_USER, method_audit_query},
    {"audit.history", ROLE_ADMIN | ROLE_PANEL, method_audit_history},
    {"audit.counts", ROLE_ADMIN | ROLE_PANEL, method_audit_counts},
    {"audit.refusals", ROLE_ADMIN | ROLE_PANEL, method_audit_refusals},
    {"audit.verify", ROLE_ADMIN | ROLE_PANEL | ROLE_USER, method_audit_verify},

    {"host.report", ROLE_ADMIN | ROLE_AGENT, method_host_report},
    {"host.orders", ROLE_ADMIN | ROLE_AGENT, method_host_orders},
    {"host.list", ROLE_ADMIN | ROLE_PANEL | ROLE_USER, method_host_list},
    {0},
};
