/* Detached mounts. They are made and placed by descriptor, so a link that was planted in a shared
 * folder cannot redirect one. Each function gives -1 and sets errno on failure. */
#pragma once

#include <stdint.h>
#include <sys/mount.h>

#define TREE_INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

/* `options` holds names and values in turn, and is NULL-ended. It may be NULL. */
int tree_new(const char *type, const char *const *options, unsigned attributes);

/* A copy of what `fd` refers to and of the mounts below it, with `attributes` added. */
int tree_copy(int fd, unsigned attributes);

/* Mounts `tree` on `target`, and closes `tree`. Passes on the failure of the call that made it. */
int tree_place(int tree, int target);

/* An O_PATH descriptor. No link is followed: one at the end is itself opened. */
int path_open_exact(const char *path);
