/* Has the governor revoke the tokens of containers that ended while it was away. */
#pragma once

#include "agent/state/agent.h"

void containers_revoke_orphaned_tokens(struct agent *agent);
