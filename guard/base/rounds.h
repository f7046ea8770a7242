/* What no event is sure to tell of is looked at again and again, and once more at the end. */
#pragma once

#include <stdbool.h>

/* Gives false when the path needs no more looks. */
typedef bool round_check(const char *path);

void rounds_add(const char *path, round_check *check);

/* Milliseconds until the next round is due; -1 if there is nothing to look at. */
int rounds_timeout(void);

/* `before_each` takes in what has happened meanwhile. The last round opens the folders that the run
 * has closed, and also looks at what it adds itself. */
void rounds_make(void (*before_each)(void), bool last);
