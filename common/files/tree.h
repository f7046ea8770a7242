/* Detached mounts. They are made and placed by descriptor, so a link that was planted in a shared
 * folder cannot redirect one. Each function gives -1 and sets errno on failure, and passes on the
 * failure of the call that made a descriptor which it is given. */
#pragma once

#include <stdint.h>
#include <sys/mount.h>

#define TREE_INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define TREE_READ_ONLY (TREE_INERT | MOUNT_ATTR_RDONLY)

/* `options` are as for mount(8): "mode=755,size=4096". */
int tree_new(const char *type, const char *options, unsigned attributes);

/* A copy of what `fd` refers to and of the mounts below it, with `attributes` added. */
int tree_copy(int fd, unsigned attributes);

/* Mounts `tree` on `target`. Both stay open, and `tree` now refers to the mounted tree. */
int tree_place(int tree, int target);

/* An O_PATH descriptor of a path, with `root` as its "/"; or with this process's own root, for
 * AT_FDCWD. No link is followed: one at the end is itself opened. */
int tree_open(int root, const char *path);
