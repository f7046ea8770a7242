/* The log's JSON methods, for the governor's table. docs/audit.md gives their fields. */
#pragma once

#include "common/ipc/rpc_server.h"
#include "governor/audit/audit.h"

int audit_method_append(struct audit *audit, struct rpc_call *call);
int audit_method_query(struct audit *audit, struct rpc_call *call);
int audit_method_history(struct audit *audit, struct rpc_call *call);
int audit_method_counts(struct audit *audit, struct rpc_call *call);
int audit_method_refusals(struct audit *audit, struct rpc_call *call);
int audit_method_verify(struct audit *audit, struct rpc_call *call);
int audit_method_hosts(struct audit *audit, struct rpc_call *call);
int audit_method_run_report(struct audit *audit, struct rpc_call *call);

/* `tower-governor --offline`, which `tower` runs while the governor is stopped: serves the methods
 * that read the log, on the socket that is its standard input. Gives main() its exit status. */
int audit_serve_offline(struct layout *layout);
