/* Stops the runs that someone has stopped through the governor, as the panel does from any host. */
#pragma once

#include "agent/state/agent.h"

void orders_fetch(struct agent *agent);
