/* The JSON methods of docs/governor-protocol.md. A call's context is the governor. */
#pragma once

#include "governor/state/governor.h"

extern const struct rpc_method governor_methods[];

int method_reload(struct rpc_call *call);
int method_explain(struct rpc_call *call);
int method_usage(struct rpc_call *call);

int method_token_create(struct rpc_call *call);
int method_token_link(struct rpc_call *call);
int method_token_list(struct rpc_call *call);
int method_token_revoke(struct rpc_call *call);
int method_sandbox_end(struct rpc_call *call);

int method_run_begin(struct rpc_call *call);
int method_run_end(struct rpc_call *call);
int method_run_list(struct rpc_call *call);
int method_run_stop(struct rpc_call *call);
int method_host_orders(struct rpc_call *call);

int method_audit_refusals(struct rpc_call *call);

int method_grant_create(struct rpc_call *call);
int method_grant_list(struct rpc_call *call);
int method_grant_revoke(struct rpc_call *call);

int method_approval_list(struct rpc_call *call);
int method_approval_approve(struct rpc_call *call);
int method_approval_deny(struct rpc_call *call);
