/* Path patterns in a tree of segments. "*" stands for any text within a segment, and "**" for any
 * number of segments. A match follows all fitting branches in step, one segment at a time, so its
 * cost depends on the path and not on the number of patterns, and no path makes it backtrack. */
#pragma once

#include "common/base/slice.h"

struct path_index;

/* The pattern starts with "/" and is copied. `*index` may be NULL, which is the empty index. */
void path_index_add(struct path_index **index, struct slice pattern, const void *value);
void path_index_free(struct path_index *index);

/* Visits the value of every pattern that matches. An empty path counts as "/". */
void path_index_match(struct path_index *index, struct slice path,
                      void (*visit)(void *context, const void *value), void *context);
