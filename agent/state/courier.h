/* Takes the outbox and the host's report to the governor, and tries again while it is away. */
#pragma once

#include "agent/state/agent.h"
#include "common/ipc/rpc_server.h"

/* Starts whatever is due. */
void courier_run(struct agent *agent);

/* Answers the call once the rows so far are stored, or the governor has failed to store them. */
void courier_finish_when_stored(struct agent *agent, struct rpc_call *call);

/* Tells the governor that this service stops, so that nobody takes its last report for current. */
void courier_take_leave(const struct agent *agent);
