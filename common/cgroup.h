/* Where this host keeps cgroup v2. */
#pragma once

#include "common/error.h"

/* The folder at which the hierarchy is mounted, in the unified layout or the hybrid one. */
int cgroup_hierarchy(const char **folder, struct error *error);
