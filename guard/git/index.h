/* git trusts the paths in its index. With an entry such as ".git/hooks/post-checkout" or
 * "../.bashrc", `git checkout .` writes that file. The format is gitformat-index(5). */
#pragma once

#include "common/base/slice.h"

#define INDEX_LIMIT ((size_t)256 << 20)

/* 0 if every path stays in the work tree, -ENODATA if the text ends early, and else -EPERM. */
int index_check(struct slice text, size_t hash_size);
