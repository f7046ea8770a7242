/* Where a run's version of a file is kept when the host must not have it: STATE/aside/PATH.
 * A name that begins with "." or "_", and the name HEAD, get a "_" in front. So nothing there is a
 * repository, or is obeyed by an editor. */
#pragma once

#include <stdbool.h>

#include "common/base/slice.h"
#include "common/wire/guard_link.h"

/* The folder's descriptor, or -ENOENT if it does not exist and `make` is false. */
int aside_folder(bool make);

/* The name in that folder for a path of the host, and the way back for one entry. */
char *aside_name(const char *path);
const char *aside_entry_name(const char *stored);

int aside_write(const char *path, struct slice text);

/* Reports that what is kept for `kept_as` was meant for `path`. */
void aside_note(const char *path, const char *kept_as, const char *what);

/* Takes a file or a link from the host, and reports it. With `leave_link`, it goes on working
 * inside. */
void aside_take(const char *path, const char *what, bool leave_link);

/* Puts such a link where nothing is. */
int aside_link(const char *path);

/* Removes the path if it is such a link, and no other run may need it. */
void aside_unlink(const char *path);

/* Whether an O_PATH descriptor is of such a link. */
bool aside_is_link(int fd);

/* Whether the text is a path below ASIDE_INSIDE. */
bool aside_is_inside_path(const char *text);
