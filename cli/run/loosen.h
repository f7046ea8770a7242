/* Finds the files shared with --rw that can do without a mount, so that they can be saved by
 * rename. */
#pragma once

#include "cli/view/view.h"

/* Call it after the last share and guard. */
void view_loosen_files(struct view *view);
