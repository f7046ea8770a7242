/* What the guard tells the user and the log. A path is reported once. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

/* `kept` is NULL if there is nothing to keep. */
void note_disarmed(const char *path, const char *what, const char *kept);
void note_hidden(const char *path, const char *what);

/* Once for each `what`, since one file has many remotes. */
void note_gated(const char *path, const char *what);

/* The run cannot be guarded, and must end. */
void note_failure(const struct error *error);
void note_done(void);
bool notes_tell_of_failure(void);
