#include "common/files/tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/base/memory.h"

int tree_new(const char *type, const char *options, unsigned attributes)
{
    AUTO(free) char *copy = xstrdup(options);
    AUTO(close) int context = fsopen(type, FSOPEN_CLOEXEC);

    if (context < 0)
        return -1;
    for (char *rest = copy; rest && *rest;) {
        char *value = strsep(&rest, ",");
        const char *name = strsep(&value, "=");

        if (fsconfig(context, FSCONFIG_SET_STRING, name, value, 0) < 0)
            return -1;
    }
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, attributes);
}

int tree_copy(int fd, unsigned attributes)
{
    struct mount_attr change = {.attr_set = attributes};
    unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
    AUTO(close)
    int tree = fd < 0 ? -1 : open_tree(fd, "", whole | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

    if (tree < 0 || mount_setattr(tree, "", whole, &change, sizeof(change)) < 0)
        return -1;
    return TAKE_FD(tree);
}

int tree_place(int tree, int target)
{
    if (tree < 0 || target < 0)
        return -1;
    return move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int tree_open(int root, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
        .resolve = RESOLVE_NO_SYMLINKS | (root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT),
    };

    return root == -1 ? -1 : syscall(SYS_openat2, root, path, &how, sizeof(how));
}
