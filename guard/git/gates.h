/* A remote whose address a run chose holds outside, behind a gate: a `remote.NAME.vcs` that names a
 * helper which does not exist. Else the user's next fetch or push would carry data past the policy,
 * or bring in a repository that the run may not read. The user opens it by removing that line. */
#pragma once

#include "guard/git/settings.h"

bool setting_is_gate(const struct git_setting *setting);

/* A run has changed the file at `path` from `before` to `after`. Gives the gates that it lacks and
 * those that it no longer needs, and reports each new address that is not on this machine. */
void gates_review(const char *path, const struct settings *before, const struct settings *after,
                  struct settings *missing, struct settings *needless);
