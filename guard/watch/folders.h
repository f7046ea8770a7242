/* How a folder comes to be watched. Marks are slow, so the survey before the start only notes each
 * folder's ctime. Marks follow, and a folder whose ctime has moved by then is listed again. One
 * that can take no mark goes on being watched by its ctime. */
#pragma once

#include <sys/stat.h>

#include "common/base/buffer.h"

/* Sees to the watch, and appends the folder's listing (see listings.h). */
int folder_enter(const char *path, const struct stat *status, struct buffer *names);

void folders_end_survey(void);

/* Whether it has no mark, and so gets a look of its own. */
bool folder_is_unmarked(const char *path);

/* Marks a few. Gives false once none is waiting. */
bool folders_mark_some(void);

/* At the end, when a mark is of no use. */
void folders_check_waiting(void);
