/* Helpers here give -1 with errno set, and the step that called them words the error. */
#include "sandbox/blueprint.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/files/file.h"
#include "common/files/path.h"
#include "common/files/tree.h"
#include "common/wire/command_link.h"

#define MAX_BLUEPRINT (4 << 20)

static const char *const memory_folders[] = {"/tmp", "/var/tmp", "/run", "/dev/shm"};
static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};
static const char *const links[][2] = {
    {"/var/run", "/run"},   {"/dev/ptmx", "pts/ptmx"}, {"/dev/fd", "/proc/self/fd"},
    {"/dev/stdin", "fd/0"}, {"/dev/stdout", "fd/1"},   {"/dev/stderr", "fd/2"},
};

struct view_builder {
    struct stage *stage;
    struct kept_run *run;
    char *home;
    unsigned memory_folder_count;
    int *empty_folders; /* Read-only once the shares in them are placed. */
    size_t empty_count;
};

static bool has_text(const json_t *object, const char *key, const char *text)
{
    return slice_equal(slice_of(json_text_at(object, key)), slice_of(text));
}

static int place(struct view_builder *builder, int tree, const char *path)
{
    struct stat source;

    if (tree < 0 || fstat(tree, &source) < 0)
        return -1;
    if (S_ISLNK(source.st_mode)) {
        errno = ELOOP;
        return -1;
    }

    mode_t mode = S_ISDIR(source.st_mode) ? S_IFDIR | 0755 : S_IFREG | 0644;
    AUTO(close) int target = stage_make(builder->stage, path, mode, NULL);
    return tree_place(tree, target);
}

static int copy_of(int root, const char *path, unsigned attributes)
{
    AUTO(close) int source = tree_open(root, path);

    return tree_copy(source, attributes);
}

static int place_memory_folder(struct view_builder *builder, const char *path, mode_t mode)
{
    AUTO(free) char *name = xasprintf("%u", builder->memory_folder_count++);
    int memory = builder->run->memory;
    AUTO(close) int tree = mkdirat(memory, name, mode) < 0 ? -1 : copy_of(memory, name, TREE_INERT);

    return place(builder, tree, path);
}

static int write_file(int folder, const char *name, const char *text, mode_t mode)
{
    AUTO(close) int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    return fd < 0 || file_write_all(fd, slice_of(text)) < 0 ? -1 : 0;
}

static int make_skeleton(struct view_builder *builder)
{
    struct stage *stage = builder->stage;

    if (stage_put_in_wings(stage, builder->run->memory, S_IFDIR) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(memory_folders); i++)
        if (place_memory_folder(builder, memory_folders[i], 01777) < 0)
            return -1;
    for (size_t i = 0; i < ARRAY_LEN(devices); i++) {
        AUTO(close) int tree = copy_of(AT_FDCWD, devices[i], MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY);

        if (place(builder, tree, devices[i]) < 0)
            return -1;
    }
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        if (symlinkat(links[i][1], stage->root, links[i][0] + 1) < 0)
            return -1;
    if (place(builder, builder->run->devpts, "/dev/pts") < 0)
        return -1;
    return write_file(stage->root, &SANDBOX_TOKEN_FILE[1], builder->run->token, 0400);
}

/* The first files of a folder in memory. */
static int add_seeds(struct view_builder *builder, json_t *seeds, const char *path)
{
    const char *name;
    json_t *seed;

    json_object_foreach(seeds, name, seed) {
        AUTO(free) char *text = path_from_json(seed), *whole = xasprintf("%s/%s", path, name);
        char *last = strrchr(whole, '/');

        *last++ = '\0';

        AUTO(close) int folder = stage_make(builder->stage, whole, S_IFDIR | 0700, NULL);
        if (folder < 0 || write_file(folder, last, text, 0600) < 0)
            return -1;
    }
    return 0;
}

static int add_share(struct view_builder *builder, const json_t *share, const char *path)
{
    AUTO(free) char *source = path_from_json(json_object_get(share, "source"));
    bool writable = has_text(share, "mode", "write");

    if (has_text(share, "mode", "memory"))
        return place_memory_folder(builder, path, 0700)
                   ?: add_seeds(builder, json_object_get(share, "seeds"), path);
    if (!source) {
        int tree = tree_new("tmpfs", "mode=755", TREE_INERT);

        *ARRAY_PUSH(builder->empty_folders, builder->empty_count) = tree;
        return place(builder, tree, path);
    }

    AUTO(close) int tree = copy_of(AT_FDCWD, source, writable ? TREE_INERT : TREE_READ_ONLY);
    if (place(builder, tree, path) < 0)
        return -1;
    if (writable && strcmp(path, builder->home) == 0 && strcmp(path, source) != 0)
        builder->stage->kept_home = stage_mount_id(tree);
    return 0;
}

/* Its own mode decides who may open it, as outside. */
static int add_device(struct view_builder *builder, const json_t *device, const char *path)
{
    AUTO(close) int tree = copy_of(AT_FDCWD, path, MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY);
    AUTO(close) int shown = tree_open(builder->stage->root, path);
    struct stat found;

    (void)device;
    if (tree < 0 || fstat(tree, &found) < 0)
        return -1;
    if (!S_ISCHR(found.st_mode)) {
        errno = ENODEV;
        return -1;
    }
    return shown < 0 ? place(builder, tree, path) : tree_place(tree, shown);
}

static int add_link(struct view_builder *builder, const json_t *link, const char *path)
{
    AUTO(free) char *target = path_from_json(json_object_get(link, "target"));
    AUTO(close) int made = stage_make(builder->stage, path, S_IFLNK, target ?: "");

    return made < 0 && errno != EEXIST ? -1 : 0; /* Such as below the sandbox's own /var/run. */
}

/* A program is added. Any other file replaces one of a share, if the host has it. */
static int add_file(struct view_builder *builder, const json_t *file, const char *path)
{
    AUTO(free) char *text = path_from_json(json_object_get(file, "text"));
    bool is_program = json_is_true(json_object_get(file, "program"));
    AUTO(close)
    int target = is_program ? stage_make(builder->stage, path, S_IFREG, NULL)
                            : tree_open(builder->stage->root, path);

    if (target < 0)
        return errno == ENOENT && !is_program ? 0 : -1;

    AUTO(close) int folder = stage_new_wing(builder->stage, S_IFDIR | 0700);
    AUTO(close)
    int tree = write_file(folder, "file", text, is_program ? 0755 : 0644) < 0
                   ? -1
                   : copy_of(folder, "file", TREE_READ_ONLY);
    return tree_place(tree, target);
}

static int add_guard(struct view_builder *builder, const json_t *guard, const char *path)
{
    struct stat status;

    if (stage_hold(builder->stage, path) < 0)
        return -1;
    if (has_text(guard, "kind", "in_place"))
        return 0;

    /* If it is missing, it is gone, or under something that is hidden or closed for good. */
    AUTO(close) int target = tree_open(builder->stage->root, path);
    if (target < 0 || fstat(target, &status) < 0)
        return errno == ENOENT || errno == EACCES ? 0 : -1;

    bool hidden = has_text(guard, "kind", "hidden");
    mode_t blank_mode = S_ISDIR(status.st_mode) ? S_IFDIR | 0755 : S_IFREG;
    AUTO(close) int blank = hidden ? stage_new_wing(builder->stage, blank_mode) : -1;
    AUTO(close) int cover = tree_copy(hidden ? blank : target, TREE_READ_ONLY);
    return tree_place(cover, target);
}

/* In the order in which they are carried out. Each entry of a list has a `path`. */
static const struct section {
    const char *list, *verb;
    int (*add)(struct view_builder *builder, const json_t *entry, const char *path);
} sections[] = {
    {"shares", "share", add_share},       {"devices", "share", add_device},
    {"links", "make the link", add_link}, {"files", "replace", add_file},
    {"guards", "guard", add_guard},
};

static int build_section(struct view_builder *builder, const struct section *section,
                         const json_t *blueprint, struct error *error)
{
    const json_t *entry;
    size_t index;

    json_array_foreach(json_object_get(blueprint, section->list), index, entry) {
        AUTO(free) char *path = path_from_json(json_object_get(entry, "path"));

        if (!path || *path != '/')
            return error_set(error, EINVAL, "each of the blueprint's %s needs a path",
                             section->list);
        if (section->add(builder, entry, path) < 0)
            return error_set(error, errno, "cannot %s %s in the sandbox: %m%s", section->verb, path,
                             errno == EACCES ? ". A folder above it is closed to you, or open only "
                                               "through a group that gives power; see `namei -l`"
                                             : "");
    }
    return 0;
}

static int seal(struct view_builder *builder)
{
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};

    for (size_t i = 0; i < builder->empty_count; i++)
        if (mount_setattr(builder->empty_folders[i], "", AT_EMPTY_PATH, &read_only,
                          sizeof(read_only)) < 0)
            return -1;
    return stage_seal(builder->stage);
}

static int mount_views(struct stage *stage, struct kept_run *run)
{
    AUTO(free)
    char *options =
        xasprintf("fd=%d,rootmode=40000,user_id=%u,group_id=%u", run->fuse, getuid(), getgid());

    stage->views = tree_new("fuse", options, TREE_INERT);
    auto_close(&run->fuse); /* So that the guard's end fails every call that waits for it. */
    return stage_put_in_wings(stage, stage->views, S_IFDIR);
}

/* With pread(), since the guard reads the same open file. */
static json_t *read_blueprint(int fd)
{
    AUTO(free) char *text = xmalloc(MAX_BLUEPRINT);
    ssize_t len = pread(fd, text, MAX_BLUEPRINT, 0);

    return len < 0 ? NULL : json_loadb(text, len, 0, NULL);
}

int blueprint_build(struct stage *stage, struct kept_run *run, struct error *error)
{
    AUTO(json_decref) json_t *blueprint = read_blueprint(run->blueprint);
    AUTO(free) char *workdir = path_from_json(json_object_get(blueprint, "workdir"));
    AUTO(free) char *home = path_from_json(json_object_get(blueprint, "home"));
    struct view_builder builder = {stage, run, home};
    int r = 0;

    if (!workdir || !home)
        return error_set(error, EINVAL,
                         "the plan of the sandbox's files is damaged, or larger than 4 MiB");
    snprintf(stage->workdir, sizeof(stage->workdir), "%s", workdir);
    if (make_skeleton(&builder) < 0)
        return error_set(error, errno, "cannot make the sandbox's root folder: %m");
    if (mount_views(stage, run) < 0)
        return error_set(error, errno, "cannot mount the guard's FUSE file system: %m");
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(sections); i++)
        r = build_section(&builder, &sections[i], blueprint, error);
    if (r == 0 && seal(&builder) < 0)
        r = error_set(error, errno, "cannot seal the sandbox's root folder: %m");
    free(builder.empty_folders);
    return r;
}
