/* Finds the command as the user's shell would, and shares what it needs of the user's files: its
 * install, the links that lead there, its interpreter, and the user's toolchains. All read-only.
 *
 * A link or a script in the project or in a writable share leads to nothing more, since an earlier
 * run may have written it. */
#pragma once

#include "cli/home/rules.h"
#include "cli/home/shell.h"
#include "cli/view/view.h"

struct home_programs {
    struct view *view;
    const struct shell *shell;
    const struct home_rules *rules;
    const char *project;
    struct environment *variables; /* Gets PATH, and those of the toolchains. */
};

/* As the user, after the shares that the user named. */
void programs_share(const struct home_programs *programs, const char *command);

/* The first executable of that name in the folders of `path`, or NULL. */
char *program_find(const char *path, const char *name);

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"
