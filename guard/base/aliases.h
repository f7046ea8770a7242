/* A write through a hard link is reported under that link's name alone. So the guard remembers the
 * files that it has found harmless and left in place, and looks again when one gets a second name.
 */
#pragma once

#include <sys/stat.h>

void aliases_note(const char *path, const struct stat *status);

/* The noted file of which `path` is another name, or NULL. The caller frees it. */
char *aliases_take_original(const char *path);
