/* Held paths (see holds.h) as they are found on the host. The user's get a cover. One that the run
 * makes is taken aside and then covered, unless it is a copy of the user's, as in a new worktree. */
#pragma once

#include "guard/watch/author.h"

void autorun_examine(const char *path, enum author author);

/* Shows the files in the working folder that earlier runs had and the host has not. */
void autorun_restore(void);
