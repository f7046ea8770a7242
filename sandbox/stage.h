/* The stage is the sandbox's file system, and the ways to change it. It is mounted on top of the
 * wings, a tmpfs for what must be in the mount namespace and out of the run's reach.
 *
 * A path here is one inside the sandbox, and no link in it is followed. Each function gives -1 and
 * sets errno on failure. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "sandbox/identity.h"

struct stage {
    int root, wings;
    int views;          /* The guard's file system. */
    uint64_t kept_home; /* Its mount's id, or 0. */
    unsigned wing_count;
    struct stat *held; /* Folders. */
    size_t held_count;
    char workdir[PATH_MAX];
};

/* As root: leaves the caller's mount namespace for a copy that has an empty stage in it. */
int stage_raise(struct stage *stage, const struct user_identity *owner);

/* Drops the host's mounts from the namespace, and makes the stage's own folders read-only. */
int stage_seal(struct stage *stage);

/* Makes a new folder or empty file in the wings, or mounts a tree there. */
int stage_new_wing(struct stage *stage, mode_t mode);
int stage_put_in_wings(struct stage *stage, int tree, mode_t type);

/* Makes a folder, an empty file or a link to `target`, and the folders above it, where missing. In
 * a kept home, what is in the way is renamed. Gives a descriptor. */
int stage_make(struct stage *stage, const char *path, mode_t mode, const char *target);

/* Keeps the path and the folders above it from being renamed or removed, as far as they exist. */
int stage_hold(struct stage *stage, const char *path);

/* See MOUNT_VIEW in common/wire/guard_link.h. */
int stage_lay_view(struct stage *stage, const char *node, const char *path, const char *spared);

uint64_t stage_mount_id(int fd);
