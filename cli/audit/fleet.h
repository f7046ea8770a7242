#pragma once

#include "cli/base/command.h"

/* `tower status --fleet`: every host on the store, as a table or, with --json, as JSON. */
int fleet_print(struct invocation *call);
