/* What git needs beyond the working folder: the rest of the work tree to read, and the git folder,
 * which lies elsewhere for a linked worktree or a submodule, to write. */
#pragma once

#include "cli/view/view.h"

/* `top` is that of the work tree. Gives the tree's own git folder, or NULL if it has none. */
char *repository_share(struct view *view, const char *top);
