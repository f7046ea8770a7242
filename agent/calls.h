/* The agent's socket; see docs/agent-protocol.md. */
#pragma once

#include "common/ipc/rpc_server.h"

extern const struct rpc_method agent_methods[];
