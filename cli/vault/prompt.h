/* How a person gives a command a key. Never as an argument. */
#pragma once

#include "common/base/error.h"
#include "common/base/secret.h"

/* From `file` unless that is NULL or "-"; else from standard input, which on a terminal means a
 * prompt for `what` with no echo. */
int read_key_input(const char *file, const char *what, struct secret **key, struct error *error);
