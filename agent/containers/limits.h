/* Writes a `container.limit` row when one of the stack's containers first runs into a limit. */
#pragma once

#include "agent/state/agent.h"

void containers_report_limits(struct agent *agent);
