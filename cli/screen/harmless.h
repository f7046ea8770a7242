/* The control sequences that only draw, or that ask what the run cannot choose the answer to.
 * Those that switch a mode are in modes.c. */
#pragma once

#include <stdbool.h>

/* `sequence` lacks its ESC and its terminator, and holds no control. */
bool sequence_is_harmless(const char *sequence);
