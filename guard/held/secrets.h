/* Files in a shared folder that hold secrets. A run sees a text in place of each. */
#pragma once

#include <sys/stat.h>

#include "common/base/buffer.h"
#include "guard/base/author.h"

enum secret_kind {
    SECRET_UNRECORDED, /* It sees what git's index has for the file, which is mostly nothing. */
    SECRET_IN_CONFIG,  /* It sees git's settings without their credentials. */
};

bool is_secret_name(const char *name);

/* For a file with such a name: covers it, unless the run is known to have made it. In a folder that
 * has no mark, the kernel does not say who did. */
void secret_examine(const char *path, const struct stat *status, enum author author,
                    bool is_unmarked);

/* Gives true if the file needs a cover for that. */
bool secret_add(const char *path, enum secret_kind kind);

bool secret_is_known(const char *path);

/* Gives true if the run sees `text` in place of the host's file. */
bool secret_show(const char *path, struct buffer *text);

/* Appends a line of gitignore(5) for each untracked one in that repository. Else `git add -A` would
 * stage it empty, and a later checkout outside would wipe the real one. */
void secrets_exclude(const char *git_folder, struct buffer *text);
