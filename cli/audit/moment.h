/* A point in time, as a person types it. */
#pragma once

#include <stdint.h>

/* "90m" (ago), "2026-01-31", "2026-01-31 12:00", or RFC 3339. Without a zone it is UTC, as the log
 * shows it. Gives microseconds from 1970, and never 0. */
int moment_parse(const char *text, uint64_t now, uint64_t *moment);
