/* What stays out of the sandbox's hands although it lies in a shared folder. Each of these goes
 * over the shares, so call it after the last one is added. */
#pragma once

#include "cli/home/shell.h"
#include "cli/view/view.h"
#include "common/config/config.h"

/* Hides Tower's state and keys, and keeps its programs and the other files it reads read-only. */
int guard_tower(struct view *view, const struct layout *layout, const struct config *config,
                const json_t *root_key_files, struct error *error);

/* Hides the user's saved flags and the state of all projects, and keeps recipes from being changed.
 */
int guard_user_files(struct view *view, const struct shell *shell, struct error *error);

/* Hides the UNIX sockets that exist now. For kernels where no wall closes them. */
void guard_sockets(struct view *view);
