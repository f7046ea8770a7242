/* What stays out of the sandbox's hands although it lies in a shared folder. Each of these goes
 * over the shares, so call it after the last one is added. */
#pragma once

#include "cli/home/shell.h"
#include "cli/run/view.h"
#include "common/config/config.h"

/* Hides Tower's state and keys, and keeps its programs and the other files it reads read-only. */
int guard_tower(struct view *view, const struct layout *layout, const struct config *config,
                const json_t *root_key_files, struct error *error);

/* Hides the user's saved flags and the state of all projects, and keeps recipes from being changed.
 */
int guard_user_files(struct view *view, const struct shell *shell, struct error *error);

/* Hides the UNIX sockets that exist now. For kernels where no wall closes them. */
void guard_sockets(struct view *view);

/* Files that git would obey, and that did not exist when the run began. */
struct git_watch {
    char **paths;
    size_t count;
};

/* Keeps hooks and configuration read-only in each writable share that is a repository. */
int guard_git(struct view *view, struct git_watch *watch, struct error *error);

/* After the run: removes what has appeared, with a warning, and releases the watch. */
void git_watch_finish(struct git_watch *watch);
