#include "sandbox/stage.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "common/base/memory.h"
#include "common/files/tree.h"

#define MAX_SET_ASIDE 1000

int stage_raise(struct stage *stage, const struct user_identity *owner)
{
    AUTO(free) char *options = xasprintf("mode=755,uid=%u,gid=%u", owner->uid, owner->groups[0]);

    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return -1;

    /* A tree must be attached before anything can be mounted in it, and every host has /proc. */
    AUTO(close) int somewhere = tree_open(AT_FDCWD, "/proc");
    if (tree_place(stage->wings = tree_new("tmpfs", options, TREE_INERT), somewhere) < 0 ||
        tree_place(stage->root = tree_new("tmpfs", options, TREE_INERT), stage->wings) < 0)
        return -1;
    return mkdirat(stage->root, "proc", 0555) < 0 ? -1 : mkdirat(stage->root, "sys", 0555);
}

int stage_seal(struct stage *stage)
{
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};

    /* pivot_root(2) describes this use of ".". */
    if (fchdir(stage->wings) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0)
        return -1;
    return mount_setattr(stage->root, "", AT_EMPTY_PATH, &read_only, sizeof(read_only));
}

static int make_entry(int folder, const char *name, mode_t mode, const char *target)
{
    if (S_ISLNK(mode))
        return symlinkat(target, folder, name);
    return S_ISDIR(mode) ? mkdirat(folder, name, mode & ALLPERMS) : mknodat(folder, name, mode, 0);
}

int stage_new_wing(struct stage *stage, mode_t mode)
{
    AUTO(free) char *name = xasprintf("%u", stage->wing_count++);

    return make_entry(stage->wings, name, mode, NULL) < 0 ? -1 : tree_open(stage->wings, name);
}

int stage_put_in_wings(struct stage *stage, int tree, mode_t type)
{
    AUTO(close) int wing = tree < 0 ? -1 : stage_new_wing(stage, S_ISDIR(type) ? S_IFDIR : S_IFREG);

    return tree_place(tree, wing);
}

uint64_t stage_mount_id(int fd)
{
    struct statx status = {0};

    statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status);
    return status.stx_mnt_id;
}

static bool is_as_wanted(int entry, mode_t mode, const char *target)
{
    char found[PATH_MAX] = "";
    struct stat status;

    if (fstat(entry, &status) < 0 || (status.st_mode & S_IFMT) != (mode & S_IFMT))
        return false;
    return !S_ISLNK(mode) ||
           (readlinkat(entry, "", found, sizeof(found) - 1) > 0 && strcmp(found, target) == 0);
}

/* A link that gives way to a link is most likely one of these, to an older version of a program. */
static int set_aside(int folder, const char *name, mode_t mode)
{
    char ignored;

    if (S_ISLNK(mode) && readlinkat(folder, name, &ignored, 1) > 0)
        return unlinkat(folder, name, 0);
    for (unsigned n = 1; n <= MAX_SET_ASIDE; n++) {
        AUTO(free) char *aside = xasprintf("%s.set-aside-%u", name, n);

        if (faccessat(folder, aside, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) < 0)
            return renameat(folder, name, folder, aside);
    }
    errno = EEXIST;
    return -1;
}

/* Another run may be at work in the same kept home, hence the second and third look. */
static int make_step(const struct stage *stage, int folder, const char *name, mode_t mode,
                     const char *target)
{
    for (int look = 0; look < 3; look++) {
        AUTO(close) int entry = tree_open(folder, name);

        if (entry >= 0 && is_as_wanted(entry, mode, target))
            return TAKE_FD(entry);
        if (entry >= 0 && stage_mount_id(folder) != stage->kept_home)
            break;
        if (entry >= 0 && set_aside(folder, name, mode) < 0 && errno != ENOENT)
            return -1;
        if (make_entry(folder, name, mode, target) < 0 && errno != EEXIST)
            return -1;
    }
    errno = EEXIST;
    return -1;
}

int stage_make(struct stage *stage, const char *path, mode_t mode, const char *target)
{
    AUTO(free) char *names = xstrdup(path + 1);
    AUTO(close) int reached = tree_open(stage->root, "/");

    for (char *rest = names; reached >= 0 && rest;) {
        const char *name = strsep(&rest, "/");
        AUTO(close) int folder = TAKE_FD(reached);

        reached = make_step(stage, folder, name, rest ? S_IFDIR | 0755 : mode, target);
    }
    return TAKE_FD(reached);
}

static bool is_held(const struct stage *stage, const struct stat *entry)
{
    for (size_t i = 0; i < stage->held_count; i++)
        if (stage->held[i].st_ino == entry->st_ino && stage->held[i].st_dev == entry->st_dev)
            return true;
    return false;
}

/* The kernel refuses to rename or remove what is a mount point anywhere in the namespace. So a copy
 * of the entry is made one in the wings. On the stage, a mount would make rename(2) fail across it.
 */
static int hold_entry(struct stage *stage, int entry, const struct stat *status)
{
    unsigned alone = AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC;
    struct statvfs mount;
    struct statx place;

    if (statx(entry, "", AT_EMPTY_PATH, 0, &place) < 0 || fstatvfs(entry, &mount) < 0)
        return -1;
    if (place.stx_attributes & STATX_ATTR_MOUNT_ROOT || mount.f_flag & ST_RDONLY ||
        is_held(stage, status))
        return 0;

    AUTO(close) int copy = open_tree(entry, "", alone);
    AUTO(close) int lid = copy < 0 ? -1 : open_tree(entry, "", alone);
    if (stage_put_in_wings(stage, copy, status->st_mode) < 0 || tree_place(lid, copy) < 0)
        return -1;
    /* The copy keeps the number in use. A file may have several names, and so is not noted. */
    if (S_ISDIR(status->st_mode))
        *ARRAY_PUSH(stage->held, stage->held_count) = *status;
    return 0;
}

int stage_hold(struct stage *stage, const char *path)
{
    AUTO(free) char *names = xstrdup(path);
    AUTO(close) int reached = tree_open(stage->root, "/");
    struct stat status = {.st_mode = S_IFDIR};

    for (char *rest = names + (*names == '/'); rest && S_ISDIR(status.st_mode);) {
        AUTO(close) int folder = TAKE_FD(reached);

        reached = tree_open(folder, strsep(&rest, "/"));
        /* The run could open a closed folder of the user's, so that one is an error. */
        if (reached < 0)
            return errno == ENOENT || (errno == EACCES && status.st_uid != getuid()) ? 0 : -1;
        if (fstat(reached, &status) < 0 || hold_entry(stage, reached, &status) < 0)
            return -1;
    }
    return 0;
}

int stage_lay_view(struct stage *stage, const char *node, const char *path, const char *spared)
{
    AUTO(close) int entry = tree_open(stage->views, node);
    AUTO(close) int view = tree_copy(entry, TREE_INERT);
    AUTO(close) int target = view < 0 ? -1 : tree_open(stage->root, path);

    if (!*spared)
        return tree_place(view, target);

    AUTO(close) int before = tree_open(target, spared);
    AUTO(close) int kept = tree_copy(before, TREE_INERT);
    if (kept < 0 || tree_place(view, target) < 0)
        return -1;

    AUTO(close) int after = tree_open(view, spared);
    return tree_place(kept, after);
}
