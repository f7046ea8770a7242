/* What the gateway is handed to serve a sandbox; see enum sandbox_door. */
#pragma once

#include "agent/sandbox/sandbox.h"

/* Call it once the walls stand. */
int doors_open(struct pin *pin, struct error *error);
