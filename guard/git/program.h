/* The system's git, which alone reads and edits git's formats. It obeys no configuration that could
 * start another program. */
#pragma once

#include "common/base/buffer.h"

/* `words` is NULL-ended, and `output` may be NULL. Gives git's exit status, or a negative errno:
 * -ENOENT if it is not installed. */
int git_run(const char *const *words, struct slice input, struct buffer *output);

#define GIT(input, output, ...) git_run((const char *[]){"git", __VA_ARGS__, NULL}, input, output)
