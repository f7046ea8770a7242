/* The mounter makes the sandbox's mount namespace and its process 1. Then it becomes the user,
 * keeps CAP_SYS_ADMIN alone, builds what the blueprint shows, and serves the guard until the run
 * ends. So every path, of the host or inside, is walked with the user's rights. */
#pragma once

#include "sandbox/run.h"

int mounter_start(struct kept_run *run, struct error *error);
