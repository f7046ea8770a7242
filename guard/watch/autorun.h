/* Held paths (see holds.h) as they are found on the host. The user's get a cover. One that the run
 * makes is taken aside and then covered, unless it is a copy of the user's, as in a new worktree.
 */
#pragma once

#include <stdbool.h>

#include "guard/base/author.h"

/* Gives true if the path is held, and was taken to be the run's. */
bool autorun_examine(const char *path, enum author author);

/* For a folder that was found to be the run's, once it is watched. Until then the run could write
 * unseen, under the new cover, to a file that it had opened before. */
void autorun_confirm(const char *path);

/* Shows the files in the working folder that earlier runs had and the host has not. */
void autorun_restore(void);
