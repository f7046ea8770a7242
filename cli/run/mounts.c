/* In order:
 *
 *   1. take a detached copy of each share
 *   2. make an empty tmpfs the root and drop the host's, so that no later path can lead out
 *   3. make everything that is the sandbox's own, while a write can only land on that tmpfs
 *   4. place the shares, then the generated files of /etc, then the guards
 *
 * Helpers here give -1 with errno set, and the step that called them words the error. */
#include "cli/run/mounts.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "cli/run/tree.h"
#include "common/file.h"
#include "common/memory.h"

#define GENERATED "/run/.generated"
#define BLANK_FILE GENERATED "/blank"
#define BLANK_FOLDER GENERATED "/empty"
#define READ_ONLY (TREE_INERT | MOUNT_ATTR_RDONLY)

static const struct node {
    const char *path;
    mode_t mode;
    unsigned major, minor;
    const char *link;
} skeleton[] = {
    {"/proc", S_IFDIR | 0755},
    {"/sys", S_IFDIR | 0755},
    {"/tmp", S_IFDIR | 01777},
    {"/var", S_IFDIR | 0755},
    {"/var/tmp", S_IFDIR | 01777},
    {"/var/run", .link = "/run"},
    {"/run", S_IFDIR | 01777},
    {GENERATED, S_IFDIR | 0700},
    {BLANK_FILE, S_IFREG},
    {BLANK_FOLDER, S_IFDIR | 0755},
    {"/dev", S_IFDIR | 0755},
    {"/dev/pts", S_IFDIR | 0755},
    {"/dev/shm", S_IFDIR | 01777},
    {"/dev/null", S_IFCHR | 0666, 1, 3},
    {"/dev/zero", S_IFCHR | 0666, 1, 5},
    {"/dev/full", S_IFCHR | 0666, 1, 7},
    {"/dev/random", S_IFCHR | 0666, 1, 8},
    {"/dev/urandom", S_IFCHR | 0666, 1, 9},
    {"/dev/tty", S_IFCHR | 0666, 5, 0},
    {"/dev/ptmx", .link = "pts/ptmx"},
    {"/dev/fd", .link = "/proc/self/fd"},
    {"/dev/stdin", .link = "fd/0"},
    {"/dev/stdout", .link = "fd/1"},
    {"/dev/stderr", .link = "fd/2"},
};

int mounts_new_devpts(struct error *error)
{
    const char *const options[] = {"ptmxmode", "666", "mode", "600", "max", "256", NULL};
    int tree = tree_new("devpts", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);

    return tree < 0 ? error_set(error, errno, "cannot make the sandbox's terminals: %m") : tree;
}

static int place_at(int tree, const char *path)
{
    AUTO(close) int owned = tree;
    AUTO(close) int target = tree < 0 ? -1 : path_open_exact(path);

    return target < 0 ? -1 : tree_place(TAKE_FD(owned), target);
}

static int copy_of(const char *path, unsigned attributes)
{
    AUTO(close) int source = path_open_exact(path);

    return source < 0 ? -1 : tree_copy(source, attributes);
}

static int switch_to_empty_root(void)
{
    AUTO(close)
    int root = tree_new("tmpfs", (const char *[]){"mode", "755", NULL}, MOUNT_ATTR_NOSUID);

    /* pivot_root(2) needs it attached somewhere, and describes this use of ".". */
    if (root < 0 || place_at(dup(root), "/proc") < 0 || fchdir(root) < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
        return -1;
    return chdir("/");
}

static int make_node(const struct node *node)
{
    if (node->link)
        return symlink(node->link, node->path);
    if (S_ISDIR(node->mode))
        return mkdir(node->path, node->mode);
    return mknod(node->path, node->mode, makedev(node->major, node->minor));
}

/* Makes the node and the folders above it, where missing. Those in the home are the user's. */
static int make_path(const struct node *last, const struct account *account)
{
    for (const char *end = last->path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO(free) char *path = xstrndup(last->path, end - last->path);
        const struct node *node = *end ? &(struct node){path, S_IFDIR | 0755} : last;

        if (make_node(node) < 0 && errno != EEXIST)
            return -1;
        if (path_within(path, account->home) && lchown(path, account->uid, account->gid) < 0)
            return -1;
    }
    return 0;
}

static int make_skeleton(const struct furnishing *furnishing)
{
    unsigned kernel = READ_ONLY | MOUNT_ATTR_NOEXEC;

    for (size_t i = 0; i < ARRAY_LEN(skeleton); i++)
        if (make_node(&skeleton[i]) < 0)
            return -1;
    if (make_path(&(struct node){furnishing->account->home, S_IFDIR | 0700}, furnishing->account) <
            0 ||
        place_at(dup(furnishing->devpts), "/dev/pts") < 0 ||
        place_at(tree_new("proc", NULL, kernel & ~MOUNT_ATTR_RDONLY), "/proc") < 0)
        return -1;
    return place_at(tree_new("sysfs", NULL, kernel), "/sys");
}

static int write_file(const char *path, const char *text, mode_t mode, uid_t owner)
{
    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    return fd < 0 || file_write_all(fd, slice_of(text)) < 0 ? -1 : fchown(fd, owner, -1);
}

/* The host's users may come from a directory service, which the sandbox cannot reach. */
static int generate_files(const struct furnishing *furnishing)
{
    const struct account *user = furnishing->account;
    AUTO(free)
    char *passwd = xasprintf("root:x:0:0::/root:/bin/sh\n%s:x:%u:%u::%s:/bin/sh\n", user->name,
                             user->uid, user->gid, user->home);
    AUTO(free) char *group = xasprintf("root:x:0:\n%s:x:%u:\n", user->group, user->gid);
    const char *resolver = "# No DNS here: the gateway resolves the names that it allows.\n";

    if (write_file(GENERATED "/hosts", furnishing->hosts, 0644, 0) < 0 ||
        write_file(GENERATED "/resolv.conf", resolver, 0644, 0) < 0 ||
        write_file(GENERATED "/passwd", passwd, 0644, 0) < 0 ||
        write_file(GENERATED "/group", group, 0644, 0) < 0)
        return -1;
    return write_file(SANDBOX_TOKEN_FILE, furnishing->token, 0400, user->uid);
}

static int place_generated_files(void)
{
    static const char *const names[] = {"hosts", "resolv.conf", "passwd", "group"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO(free) char *source = xasprintf(GENERATED "/%s", names[i]);
        AUTO(free) char *target = xasprintf("/etc/%s", names[i]);

        if (place_at(copy_of(source, READ_ONLY), target) < 0 && errno != ENOENT)
            return -1;
    }
    return 0;
}

static int make_room(const struct share *share, int tree, const struct account *account)
{
    struct stat source;

    if (fstat(tree, &source) < 0 ||
        make_path(&(struct node){share->path, (source.st_mode & S_IFMT) | 0755}, account) < 0)
        return -1;
    return share->alias ? make_path(&(struct node){share->alias, .link = share->path}, account) : 0;
}

static int copy_share(const struct share *share)
{
    if (share->mode == SHARE_EMPTY)
        return tree_new("tmpfs", (const char *[]){"mode", "755", NULL}, TREE_INERT);
    return copy_of(share->path, share->mode == SHARE_WRITE ? TREE_INERT : READ_ONLY);
}

static int place_share(const struct furnishing *furnishing, const struct share *share, int tree)
{
    const struct view *view = furnishing->view;
    const struct view outer = {.shares = view->shares, .share_count = share - view->shares};
    const struct share *parent = view_find(&outer, share->path);

    if (parent && parent->mode == SHARE_EMPTY && make_room(share, tree, furnishing->account) < 0)
        return -1;
    return place_at(tree, share->path);
}

/* A mount point cannot be renamed or removed, so each step of the path becomes one. */
static int hold_in_place(const struct view *view, const char *whole)
{
    for (const char *end = whole; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO(free) char *path = xstrndup(whole, end - whole);
        const struct share *share = view_find(view, path);
        struct statx status;

        if (!share || share->mode != SHARE_WRITE)
            continue;
        AUTO(close) int step = path_open_exact(path);
        if (step < 0)
            return errno == ENOENT || errno == ELOOP || errno == ENOTDIR ? 0 : -1;
        if (statx(step, "", AT_EMPTY_PATH, 0, &status) < 0)
            return -1;
        if (!(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
            tree_place(tree_copy(step, TREE_INERT), step) < 0)
            return -1;
    }
    return 0;
}

static int place_guard(const struct view *view, const struct guard *guard)
{
    const struct share *share = view_find(view, guard->path);
    struct stat status;

    if (hold_in_place(view, guard->path) < 0)
        return -1;
    if (!share || guard->kind == GUARD_IN_PLACE ||
        (guard->kind == GUARD_READ_ONLY && share->mode != SHARE_WRITE))
        return 0;

    AUTO(close) int target = path_open_exact(guard->path);
    if (target < 0 || fstat(target, &status) < 0)
        return errno == ENOENT ? 0 : -1; /* Gone, or under something that is hidden. */
    if (guard->kind == GUARD_READ_ONLY)
        return tree_place(tree_copy(target, READ_ONLY), target);
    return tree_place(copy_of(S_ISDIR(status.st_mode) ? BLANK_FOLDER : BLANK_FILE, READ_ONLY),
                      target);
}

static int build(const struct furnishing *furnishing, int *trees, struct error *error)
{
    const struct view *view = furnishing->view;
    const struct share *shares = view->shares;

    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_set(error, errno, "cannot make the sandbox's mounts private: %m");
    for (size_t i = 0; i < view->share_count; i++)
        if ((trees[i] = copy_share(&shares[i])) < 0)
            return error_set(error, errno, "cannot share %s: %m", shares[i].path);

    if (switch_to_empty_root() < 0 || make_skeleton(furnishing) < 0 ||
        generate_files(furnishing) < 0)
        return error_set(error, errno, "cannot make the sandbox's root folder: %m");
    for (size_t i = 0; i < view->share_count; i++)
        if (make_room(&shares[i], trees[i], furnishing->account) < 0)
            return error_set(error, errno, "cannot make room for %s: %m", shares[i].path);

    for (size_t i = 0; i < view->share_count; i++)
        if (place_share(furnishing, &shares[i], trees[i]) < 0)
            return error_set(error, errno, "cannot mount %s in the sandbox: %m", shares[i].path);
    if (place_generated_files() < 0)
        return error_set(error, errno, "cannot furnish the sandbox's /etc: %m");
    for (size_t i = 0; i < view->guard_count; i++)
        if (place_guard(view, &view->guards[i]) < 0)
            return error_set(error, errno, "cannot guard %s: %m", view->guards[i].path);
    return 0;
}

int mounts_enter(const struct furnishing *furnishing, struct error *error)
{
    AUTO(free) int *trees = xcalloc(furnishing->view->share_count, sizeof(int));
    mode_t callers_umask = umask(0);
    int status = build(furnishing, trees, error);

    umask(callers_umask);
    if (status == 0 && chdir(furnishing->view->workdir) < 0)
        return error_set(error, errno, "cannot enter %s: %m", furnishing->view->workdir);
    return status;
}
