/* Harmless settings of the user's, copied into the run's home. */
#pragma once

#include "cli/home/home.h"
#include "cli/home/rules.h"

void home_copy_settings(struct home *home, const struct shell *shell,
                        const struct home_rules *rules, const char *project);

/* A text file of the user's, or NULL. It is also NULL for one behind a link that a run may have
 * planted, in the project or in a writable share. */
char *home_read_original(const struct home *home, const char *project, const char *path);
