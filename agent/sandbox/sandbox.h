/* Opens, recovers and closes the pins of `tower run`. */
#pragma once

#include "agent/pin/sandbox.h"
#include "agent/state/agent.h"
#include "common/ipc/rpc_server.h"

/* Handlers of the calls of those names. */
int sandbox_open(struct rpc_call *call);
int sandbox_close(struct rpc_call *call);

/* Takes over a sandbox of an earlier agent. Tending ends it if its owner is gone. */
struct pin *sandbox_restore(struct agent *agent, const char *id, json_t *saved, bool same_boot);

/* Hands every listener to a gateway that has not had them. */
void sandboxes_offer_listeners(struct agent *agent);

/* Removes what an agent left that died while opening one. */
void sandboxes_sweep(struct agent *agent);
