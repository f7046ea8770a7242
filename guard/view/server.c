#include "guard/view/server.h"

#define FUSE_USE_VERSION 35
#include <fuse_lowlevel.h>

#include "common/base/memory.h"
#include "common/wire/guard_link.h"
#include "guard/git/config_view.h"
#include "guard/view/classify.h"
#include "guard/view/nodes.h"
#include "guard/view/overlay.h"

/* The user changes files from outside, so the kernel may remember only the way to them. */
#define FOLDER_CACHE_SECONDS 1.0

#define PLACE(variable, ...) AUTO(place_release) struct place variable = node_place(__VA_ARGS__)

static struct fuse_session *session;

static struct view_node *node_of(fuse_ino_t number)
{
    return number == FUSE_ROOT_ID ? NULL : (struct view_node *)number; // NOLINT(*-no-int-to-ptr)
}

static void reply(fuse_req_t request, int status)
{
    fuse_reply_err(request, -status);
}

static int look_up(const struct place *place, struct view_node *parent, const char *name,
                   struct fuse_entry_param *entry)
{
    bool is_text;
    int status = overlay_stat(place, &entry->attr, &is_text);

    if (status < 0)
        return status;
    entry->ino = (fuse_ino_t)node_look_up(place->cover, parent, name, &entry->attr, is_text);
    entry->entry_timeout = S_ISDIR(entry->attr.st_mode) ? FOLDER_CACHE_SECONDS : 0;
    return 0;
}

/* `status` is that of the step which made the entry. */
static void reply_entry(fuse_req_t request, int status, const struct place *place,
                        struct view_node *parent, const char *name)
{
    struct fuse_entry_param entry = {0};

    status = status ?: look_up(place, parent, name, &entry);
    if (status < 0)
        reply(request, status);
    else
        fuse_reply_entry(request, &entry);
}

static void on_lookup(fuse_req_t request, fuse_ino_t number, const char *name)
{
    struct view_node *parent = node_of(number);
    struct cover *cover = parent ? parent->cover : cover_named(name);

    if (!cover)
        return reply(request, -ENOENT);

    AUTO(place_release)
    struct place place = parent ? node_place(parent, name, 0) : place_at(cover, "", 0);
    reply_entry(request, 0, &place, parent, name);
}

static void on_forget(fuse_req_t request, fuse_ino_t number, uint64_t count)
{
    node_forget(node_of(number), count);
    fuse_reply_none(request);
}

static int stat_node(const struct view_node *node, struct stat *status)
{
    PLACE(place, node, NULL, 0);
    bool is_text;
    int found = overlay_stat(&place, status, &is_text);
    mode_t mode = status->st_mode;

    if (node->fd < 0 || (found == 0 && !node_is_outdated(node, status, is_text)))
        return found == 0 && (mode & S_IFMT) != node->type ? -ENOENT : found;
    if (fstat(node->fd, status) < 0)
        return -errno;
    if (is_text)
        status->st_mode = mode;
    return 0;
}

static void on_getattr(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    struct stat status = {.st_mode = S_IFDIR | 0700, .st_ino = FUSE_ROOT_ID};
    int found = node_of(number) ? stat_node(node_of(number), &status) : 0;

    (void)file;
    if (found < 0)
        reply(request, found);
    else
        fuse_reply_attr(request, &status, 0);
}

static int finish_writing(struct view_node *node)
{
    PLACE(place, node, NULL, 0);
    int status = node->is_written && !place.fixed ? overlay_publish(&place) : 0;

    node->is_truncated &= !node->is_written;
    node->is_written = false;
    if (node->open_count == 0 && !place.fixed)
        overlay_tidy(&place);
    return status;
}

static int change_size(struct view_node *node, off_t size, const struct fuse_file_info *file)
{
    PLACE(place, node, NULL, 0);
    AUTO(close) int own = file ? -1 : overlay_open(&place, O_WRONLY, 0);

    if (!file && own < 0)
        return own;
    node->is_written = true;
    if (ftruncate(file ? (int)file->fh : own, size) < 0)
        return -errno;
    return file ? 0 : finish_writing(node);
}

static struct timespec time_to_set(int what, int given, int now, struct timespec time)
{
    return what & now     ? (struct timespec){.tv_nsec = UTIME_NOW}
           : what & given ? time
                          : (struct timespec){.tv_nsec = UTIME_OMIT};
}

static int change_mode_and_times(struct view_node *node, const struct stat *wanted, int what)
{
    PLACE(place, node, NULL, 0);
    mode_t allowed = place.treatment == AS_DATA && node->type != S_IFDIR ? DEFFILEMODE : ALLPERMS;
    const struct timespec times[] = {
        time_to_set(what, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, wanted->st_atim),
        time_to_set(what, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, wanted->st_mtim),
    };

    if (place.treatment == AS_CONFIG && (what & FUSE_SET_ATTR_MODE))
        config_set_mode(&place, wanted->st_mode & ACCESSPERMS);
    if (node->type == S_IFLNK || place.treatment == AS_CONFIG ||
        (node->type == S_IFDIR && !place_is_hosts(&place)))
        return 0;

    AUTO(close) int fd = overlay_open_to_change(&place);
    if (fd < 0)
        return fd;
    if (((what & FUSE_SET_ATTR_MODE) && chmod(fd_path(fd).text, wanted->st_mode & allowed) < 0) ||
        utimensat(AT_FDCWD, fd_path(fd).text, times, 0) < 0)
        return -errno;
    return node->open_count ? 0 : finish_writing(node);
}

static void on_setattr(fuse_req_t request, fuse_ino_t number, struct stat *wanted, int what,
                       struct fuse_file_info *file)
{
    struct view_node *node = node_of(number);
    int status = 0;

    if ((what & FUSE_SET_ATTR_UID) && wanted->st_uid != geteuid())
        status = -EPERM;
    else if (what & FUSE_SET_ATTR_SIZE)
        status = change_size(node, wanted->st_size, file);
    else if (what & (FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME))
        status = change_mode_and_times(node, wanted, what);
    if (status < 0)
        reply(request, status);
    else
        on_getattr(request, number, file);
}

static void on_access(fuse_req_t request, fuse_ino_t number, int mask)
{
    struct stat status;

    if (!node_of(number))
        return reply(request, 0);

    PLACE(place, node_of(number), NULL, 0);
    if (overlay_stat(&place, &status, NULL) < 0)
        reply(request, -ENOENT);
    else if ((mask & W_OK) && place.fixed)
        reply(request, -EROFS);
    else
        reply(request, (mask & X_OK) && !(status.st_mode & 0111) ? -EACCES : 0);
}

static void on_readlink(fuse_req_t request, fuse_ino_t number)
{
    PLACE(place, node_of(number), NULL, 0);
    AUTO(free) char *target = overlay_read_link(&place);

    if (target)
        fuse_reply_readlink(request, target);
    else
        reply(request, -ENOENT);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    PLACE(place, node_of(parent), name, S_IFDIR);

    reply_entry(request, overlay_make_folder(&place, mode), &place, node_of(parent), name);
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
    PLACE(place, node_of(parent), name, S_IFLNK);

    reply_entry(request, overlay_make_link(&place, target), &place, node_of(parent), name);
}

static void on_remove(fuse_req_t request, fuse_ino_t number, const char *name)
{
    struct view_node *parent = node_of(number);
    PLACE(place, parent, name, 0);
    PLACE(folder, parent, NULL, 0);
    int status = overlay_remove(&place);

    if (status == 0)
        node_remove(parent, name);
    if (status == 0 && !parent->parent && !parent->cover->is_pinned &&
        overlay_list(&folder, NULL, NULL) == 0)
        cover_lift(parent->cover);
    reply(request, status);
}

static void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
    PLACE(from, node_of(parent), name, 0);
    struct stat moved;
    int status = overlay_stat(&from, &moved, NULL);
    PLACE(to, node_of(new_parent), new_name, moved.st_mode & S_IFMT);

    status = status ?: overlay_rename(&from, &to, flags);
    if (status < 0)
        return reply(request, status);

    status = overlay_publish(&to);
    if (status < 0)
        node_remove(node_of(parent), name);

    const struct view_node *node =
        status < 0 ? NULL : node_move(node_of(parent), name, node_of(new_parent), new_name);
    if (!node || node->open_count == 0 || to.treatment == AS_CONFIG)
        overlay_tidy(&to);
    reply(request, status);
}

static void keep_open(struct view_node *node, int fd, struct fuse_file_info *file)
{
    node_opened(node, fd);
    file->fh = fd;
    file->noflush = (file->flags & O_ACCMODE) == O_RDONLY;
    node->was_opened_to_write |= (file->flags & (O_ACCMODE | O_TRUNC | O_CREAT)) != O_RDONLY;
}

static void on_open(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    struct view_node *node = node_of(number);
    PLACE(place, node, NULL, 0);
    bool only_reads = (file->flags & (O_ACCMODE | O_TRUNC)) == O_RDONLY;
    int fd = only_reads && node->fd >= 0 && node->parent ? beneath_open(node->fd, "", O_RDONLY, 0)
                                                         : overlay_open(&place, file->flags, 0);

    if (fd < 0)
        return reply(request, fd);
    node->is_truncated |= (file->flags & O_TRUNC) != 0;
    keep_open(node, fd, file);
    fuse_reply_open(request, file);
}

static void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *file)
{
    PLACE(place, node_of(parent), name, S_IFREG);
    AUTO(close) int fd = overlay_open(&place, file->flags | O_CREAT, mode);
    struct fuse_entry_param entry = {0};
    int status = fd < 0 ? fd : look_up(&place, node_of(parent), name, &entry);

    if (status < 0)
        return reply(request, status);
    node_of(entry.ino)->is_truncated = true;
    keep_open(node_of(entry.ino), TAKE_FD(fd), file);
    fuse_reply_create(request, &entry, file);
}

static void on_read(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    AUTO(free) char *data = xmalloc(size);
    ssize_t count = pread((int)file->fh, data, size, offset);

    (void)number;
    if (count < 0)
        reply(request, -errno);
    else
        fuse_reply_buf(request, data, count);
}

static void on_write(fuse_req_t request, fuse_ino_t number, const char *data, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    ssize_t count = pwrite((int)file->fh, data, size, offset);

    node_of(number)->is_written = true;
    if (count < 0)
        reply(request, -errno);
    else
        fuse_reply_write(request, count);
}

/* Each close() waits for this, and can fail by it. Release comes later, unawaited. */
static void on_flush(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    (void)file;
    reply(request, finish_writing(node_of(number)));
}

static void on_release(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    struct view_node *node = node_of(number);

    close((int)file->fh);
    node_closed(node);
    /* Not at a flush: a shell closes a copy of its descriptor between `>` and the first write. */
    if (node->open_count == 0 && node->was_opened_to_write) {
        node->is_written |= node->is_truncated;
        finish_writing(node);
        node->was_opened_to_write = false;
    }
    reply(request, 0);
}

static void on_fsync(fuse_req_t request, fuse_ino_t number, int data_only,
                     struct fuse_file_info *file)
{
    (void)number, (void)data_only;
    reply(request, fsync((int)file->fh) < 0 ? -errno : 0);
}

static void add_entry(const char *name, const struct stat *status, void *listing)
{
    size_t size = fuse_add_direntry(NULL, NULL, 0, name, NULL, 0);
    off_t next = buffer_len(listing) + size;

    fuse_add_direntry(NULL, buffer_reserve(listing, size), size, name, status, next);
    buffer_commit(listing, size);
}

static void on_opendir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    if (!node_of(number))
        return reply(request, -EACCES);

    PLACE(place, node_of(number), NULL, 0);
    struct buffer *listing = NEW(struct buffer);
    struct stat folder = {.st_mode = S_IFDIR, .st_ino = FUSE_ROOT_ID};

    add_entry(".", &folder, listing);
    add_entry("..", &folder, listing);
    if (!place.hidden)
        overlay_list(&place, add_entry, listing);
    file->fh = (uint64_t)listing;
    fuse_reply_open(request, file);
}

static struct buffer *listing_of(const struct fuse_file_info *file)
{
    return (struct buffer *)file->fh; // NOLINT(*-no-int-to-ptr)
}

static void on_readdir(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    struct slice part = slice_head(slice_skip(buffer_slice(listing_of(file)), offset), size);

    (void)number;
    fuse_reply_buf(request, part.ptr, part.len);
}

static void on_releasedir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    (void)number;
    buffer_release(listing_of(file));
    free(listing_of(file));
    reply(request, 0);
}

static const struct fuse_lowlevel_ops operations = {
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .setattr = on_setattr,
    .access = on_access,
    .readlink = on_readlink,
    .mkdir = on_mkdir,
    .symlink = on_symlink,
    .unlink = on_remove,
    .rmdir = on_remove,
    .rename = on_rename,
    .open = on_open,
    .create = on_create,
    .read = on_read,
    .write = on_write,
    .flush = on_flush,
    .release = on_release,
    .fsync = on_fsync,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .releasedir = on_releasedir,
};

int server_open(struct error *error)
{
    AUTO(free) char *device = xasprintf("/dev/fd/%d", GUARD_FD_FUSE);
    struct fuse_args arguments = FUSE_ARGS_INIT(1, (char *[]){"tower-guard"});

    session = fuse_session_new(&arguments, &operations, sizeof(operations), NULL);
    fuse_opt_free_args(&arguments);
    if (!session || fuse_session_mount(session, device) < 0 ||
        fcntl(GUARD_FD_FUSE, F_SETFL, O_NONBLOCK) < 0)
        return error_set(error, EIO, "cannot serve the run's view of its git folders");
    return 0;
}

bool server_step(void)
{
    static struct fuse_buf request;
    int size = fuse_session_receive_buf(session, &request);

    if (size > 0)
        fuse_session_process_buf(session, &request);
    return size > 0 || size == -EAGAIN || size == -EINTR;
}
