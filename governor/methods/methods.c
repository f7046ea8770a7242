#include "governor/methods/methods.h"

#include "governor/audit/methods.h"
#include "governor/verdict/server.h"

static struct audit *audit_of(const struct rpc_call *call)
{
    return ((struct governor *)call->context)->audit;
}

static int method_status(struct rpc_call *call)
{
    const struct governor *governor = call->context;

    call->result = json_pack("{s:s,s:o,s:o}", "version", TOWER_VERSION, "store",
                             store_status(governor->store), "audit", audit_status(governor->audit));
    json_object_update_new(call->result, verdict_server_status(governor->verdicts));
    return 0;
}

static int method_host_report(struct rpc_call *call)
{
    struct governor *governor = call->context;

    json_decref(governor->report);
    governor->report = json_incref(call->params);
    governor->report_time = clock_monotonic();
    store_report(governor->store, call->params);
    return 0;
}

#define LOG_METHOD(name)                                                                           \
    static int method_audit_##name(struct rpc_call *call)                                          \
    {                                                                                              \
        return audit_method_##name(audit_of(call), call);                                          \
    }
LOG_METHOD(append)
LOG_METHOD(query)
LOG_METHOD(counts)
LOG_METHOD(refusals)
LOG_METHOD(verify)
LOG_METHOD(hosts)

/* The gateway is in no row: it can neither mint a token nor approve a request. */
const struct rpc_method governor_methods[] = {
    {"status", ROLE_ADMIN | ROLE_PANEL, method_status},
    {"reload", ROLE_ADMIN, method_reload},
    {"policy.explain", ROLE_ADMIN | ROLE_PANEL, method_explain},
    {"usage.list", ROLE_ADMIN | ROLE_PANEL, method_usage},

    {"token.create", ROLE_ADMIN, method_token_create},
    {"token.list", ROLE_ADMIN | ROLE_PANEL, method_token_list},
    {"token.revoke", ROLE_ADMIN | ROLE_PANEL, method_token_revoke},
    {"sandbox.end", ROLE_ADMIN | ROLE_AGENT, method_sandbox_end},

    {"grant.create", ROLE_ADMIN | ROLE_PANEL, method_grant_create},
    {"grant.list", ROLE_ADMIN | ROLE_PANEL, method_grant_list},
    {"grant.revoke", ROLE_ADMIN | ROLE_PANEL, method_grant_revoke},

    {"approval.list", ROLE_ADMIN | ROLE_PANEL, method_approval_list},
    {"approval.approve", ROLE_ADMIN | ROLE_PANEL, method_approval_approve},
    {"approval.deny", ROLE_ADMIN | ROLE_PANEL, method_approval_deny},

    {"audit.append", ROLE_ADMIN | ROLE_AGENT, method_audit_append},
    {"audit.query", ROLE_ADMIN | ROLE_PANEL, method_audit_query},
    {"audit.counts", ROLE_ADMIN | ROLE_PANEL, method_audit_counts},
    {"audit.refusals", ROLE_ADMIN | ROLE_PANEL, method_audit_refusals},
    {"audit.verify", ROLE_ADMIN | ROLE_PANEL, method_audit_verify},

    {"host.report", ROLE_ADMIN | ROLE_AGENT, method_host_report},
    {"host.list", ROLE_ADMIN | ROLE_PANEL, method_audit_hosts},
    {0},
};
