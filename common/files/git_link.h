/* git's files that hold one path: `.git` after "gitdir: ", and `gitdir` and `commondir` alone. */
#pragma once

#include "common/base/slice.h"

/* Where the text leads from `folder`, absolute but not resolved. NULL if it lacks the prefix. */
char *git_link_parse(const char *folder, struct slice text, const char *prefix);

/* The same for a plain file. A link is not followed. */
char *git_link_target(const char *path, const char *prefix);
