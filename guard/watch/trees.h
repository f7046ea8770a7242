/* Work trees: what leads git from one to its git folder, and what that folder points at. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "guard/base/author.h"

void tree_examine_git_folder(const char *path, enum author author);

/* For a .git of any kind. */
void tree_examine_dot_git(const char *path, const struct stat *status, enum author author);

/* The repositories whose work trees hold a share may point into it. */
void trees_find_above(const char *share);

/* The user has changed a configuration or a hook. */
void trees_reconsider(void);

/* Holds what the trees that were found since the last call point at. */
void trees_settle(void);

/* Whether the path lies in a work tree that a run has made. */
bool tree_is_runs_around(const char *path);
