#pragma once

#include "cli/base/command.h"

/* `tower log --verify`. Gives 1 for a broken chain. */
int log_verify(struct invocation *call);
