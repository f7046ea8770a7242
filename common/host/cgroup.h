/* Where this host keeps cgroup v2, and what its files say. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"

/* The folder at which the hierarchy is mounted, in the unified layout or the hybrid one. */
int cgroup_hierarchy(const char **folder, struct error *error);

/* Whether the word is in that file of the cgroup, as "memory" may be in "cgroup.controllers". */
bool cgroup_lists(const char *folder, const char *file, const char *word);

/* The number after the word `key`, or with NULL the file's first word. 0 if there is no such
 * number, as for "max". */
uint64_t cgroup_number(const char *folder, const char *file, const char *key);
