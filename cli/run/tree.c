#include "cli/run/tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "common/cleanup.h"

int tree_new(const char *type, const char *const *options, unsigned attributes)
{
    AUTO(close) int context = fsopen(type, FSOPEN_CLOEXEC);

    if (context < 0)
        return -1;
    for (; options && *options; options += 2)
        if (fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0) < 0)
            return -1;
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, attributes);
}

int tree_copy(int fd, unsigned attributes)
{
    struct mount_attr change = {.attr_set = attributes};
    unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
    AUTO(close) int tree = open_tree(fd, "", whole | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

    if (tree < 0 || mount_setattr(tree, "", whole, &change, sizeof(change)) < 0)
        return -1;
    return TAKE_FD(tree);
}

int tree_place(int tree, int target)
{
    AUTO(close) int owned = tree;

    if (owned < 0)
        return -1;
    return move_mount(owned, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int path_open_exact(const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
        .resolve = RESOLVE_NO_SYMLINKS,
    };

    return syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
}
