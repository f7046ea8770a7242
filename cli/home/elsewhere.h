/* What a run wrote to "~/NAME", where a person would look for it in the real home. */
#pragma once

#include <time.h>

#include "cli/home/home.h"
#include "cli/home/rules.h"

/* [{"path", "kept"}]. `since` is from CLOCK_REALTIME_COARSE, as the times of files are. */
json_t *home_list_written(const struct home *home, const struct home_rules *rules,
                          struct timespec since);
