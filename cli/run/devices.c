#include "cli/run/devices.h"

#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "common/base/memory.h"

#define DISK "is a disk, which would pass by the guard on files. Share a folder with --ro or --rw"
#define TERMINAL "is a terminal or a keyboard, with which a run could type outside or listen in"
#define HOST_SECRETS "would give a run the host's memory, its log or its keys"
#define WAY_OUT "would be a way out past the gateway"

/* By the kernel's class and name for a device, as a node can have any name. */
static const struct {
    const char *pattern, *reason;
} refused_devices[] = {
    {"scsi_*/*", DISK},
    {"bsg/*", DISK},
    {"nvme*/*", DISK},
    {"mtd/*", DISK},
    {"ubi/*", DISK},
    {"dax/*", DISK},
    {"ublk*/*", DISK},
    {"misc/loop-control", DISK},
    {"misc/device-mapper", DISK},
    {"misc/btrfs-control", DISK},
    {"tty/*", TERMINAL},
    {"vc/*", TERMINAL},
    {"input/*", TERMINAL},
    {"misc/uinput", TERMINAL},
    {"misc/uhid", TERMINAL},
    {"mem/*mem", HOST_SECRETS},
    {"mem/port", HOST_SECRETS},
    {"mem/kmsg", HOST_SECRETS},
    {"misc/snapshot", HOST_SECRETS},
    {"tpm*/*", HOST_SECRETS},
    {"misc/*vsock", WAY_OUT},
    {"misc/rdma_cm", WAY_OUT},
    {"infiniband*/*", WAY_OUT},
    {"*vtap/*", WAY_OUT},
};

/* Pseudo-terminals are not in /sys. The kernel's devices.txt has their numbers. */
static bool is_pseudo_terminal(dev_t device)
{
    return major(device) >= 128 && major(device) <= 143;
}

/* Why it is never shared, or NULL. Some drivers, such as NVIDIA's, are not in /sys either. */
static const char *reason_against(const struct stat *node)
{
    AUTO(free)
    char *entry = xasprintf("/sys/dev/char/%u:%u", major(node->st_rdev), minor(node->st_rdev));
    AUTO(free) char *class_link = xasprintf("%s/subsystem", entry);
    AUTO(free) char *name = realpath(entry, NULL), *class = realpath(class_link, NULL);
    AUTO(free)
    char *kind = name && class ? xasprintf("%s/%s", basename(class), basename(name)) : NULL;

    if (S_ISBLK(node->st_mode))
        return DISK;
    if (is_pseudo_terminal(node->st_rdev))
        return TERMINAL;
    for (size_t i = 0; kind && i < ARRAY_LEN(refused_devices); i++)
        if (fnmatch(refused_devices[i].pattern, kind, 0) == 0)
            return refused_devices[i].reason;
    return NULL;
}

bool path_is_device(const char *path)
{
    struct stat node;

    return stat(path, &node) == 0 && (S_ISCHR(node.st_mode) || S_ISBLK(node.st_mode));
}

static bool needs_dropped_group(const char *path, const struct stat *node, const json_t *groups)
{
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (json_number_at(json_array_get(groups, i), "gid") == node->st_gid)
            return false;
    return node->st_uid != getuid() && !(node->st_mode & (S_IROTH | S_IWOTH)) &&
           group_member(node->st_gid) && getxattr(path, "system.posix_acl_access", NULL, 0) < 0;
}

static int share_one(struct view *view, const char *path, const json_t *groups, struct error *error)
{
    AUTO(free) char *real = realpath(path, NULL);
    struct stat node;

    if (!real || stat(real, &node) < 0)
        return error_set(error, errno, "cannot share the device %s: %m", path);
    if (!path_is_device(real))
        return error_set(error, EINVAL, "%s is no device. Share it with --ro or --rw", path);
    if (reason_against(&node))
        return error_set(error, EPERM, "cannot share %s: it %s", path, reason_against(&node));
    if (access(real, R_OK) < 0 && access(real, W_OK) < 0)
        return error_set(error, errno,
                         "cannot share %s: you may not open it. Join its group, which `ls -l` "
                         "shows, and log in again",
                         path);
    if (needs_dropped_group(real, &node, groups))
        return error_set(error, EACCES,
                         "cannot share %s: you may open it through a group that a run does not "
                         "keep. Have root open it to you, with setfacl -m u:%u:rw",
                         path, getuid());
    if (view_refuse_planted(view, path, error) < 0)
        return -EINVAL;
    view_add_device(view, path, real);
    return 0;
}

int devices_share(struct view *view, const char *path, const json_t *groups, struct error *error)
{
    AUTO(free) char *pattern = xasprintf("%s/*", path);
    glob_t entries = {0};
    size_t count = 0;
    int status = 0;

    glob(pattern, GLOB_NOESCAPE, NULL, &entries);
    for (size_t i = 0; status == 0 && i < entries.gl_pathc; i++) {
        if (path_is_device(entries.gl_pathv[i])) {
            status = share_one(view, entries.gl_pathv[i], groups, error);
            count++;
        }
    }
    globfree(&entries);
    return count ? status : share_one(view, path, groups, error);
}
