#include "guard/watch/events.h"

#include <stddef.h>
#include <sys/fanotify.h>
#include <sys/statfs.h>

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "common/files/path.h"
#include "common/wire/guard_link.h"
#include "guard/base/aliases.h"
#include "guard/base/notes.h"
#include "guard/cover/budget.h"
#include "guard/watch/examine.h"

#define CHANGES                                                                                    \
    (FAN_CREATE | FAN_MOVED_TO | FAN_CLOSE_WRITE | FAN_DELETE_SELF | FAN_ONDIR | FAN_EVENT_ON_CHILD)
#define WAKE_UP_NANOSECONDS 50000000

#ifndef AT_HANDLE_FID
#define AT_HANDLE_FID 0x200 /* Linux 6.5. It serves file systems that NFS cannot export. */
#endif

/* The kernel's name for a folder, laid out as in an event. */
struct folder_id {
    fsid_t file_system;
    struct file_handle handle;
    unsigned char bytes[MAX_HANDLE_SZ];
};

struct folder {
    char *path;
    ino_t inode;
    struct buffer missed; /* Names that the run wrote while `path` was out of date. */
};

static struct hashmap folders;
static struct timespec since;

static struct slice key_of(const struct folder_id *id)
{
    return (struct slice){(const char *)id,
                          offsetof(struct folder_id, bytes) + id->handle.handle_bytes};
}

static int identify(int folder, struct folder_id *id)
{
    struct statfs file_system;
    int mount;

    id->handle.handle_bytes = MAX_HANDLE_SZ;
    if (fstatfs(folder, &file_system) < 0 ||
        (name_to_handle_at(folder, "", &id->handle, &mount, AT_EMPTY_PATH) < 0 &&
         name_to_handle_at(folder, "", &id->handle, &mount, AT_EMPTY_PATH | AT_HANDLE_FID) < 0))
        return -errno;
    id->file_system = file_system.f_fsid;
    return 0;
}

int events_watch(int fd, const char *path, bool each_write)
{
    uint64_t mask = CHANGES | (each_write ? FAN_MODIFY | FAN_ATTRIB : 0);
    struct folder_id id;
    struct stat status;
    struct slice name;

    if (identify(fd, &id) < 0 || fstat(fd, &status) < 0 ||
        fanotify_mark(GUARD_FD_EVENTS, FAN_MARK_ADD, mask, fd, ".") < 0)
        return -errno;

    struct folder *folder = hashmap_get(&folders, key_of(&id));
    if (!folder)
        hashmap_put(&folders, key_of(&id), folder = NEW(struct folder));
    free(folder->path);
    folder->path = xstrdup(path);
    folder->inode = status.st_ino;

    AUTO(buffer_release) struct buffer missed = folder->missed;
    folder->missed = (struct buffer){0};
    for (struct slice rest = buffer_slice(&missed); slice_cut(rest, '\0', &name, &rest);) {
        AUTO(free) char *entry = path_join(path, name.ptr);

        examine(entry, BY_RUN);
    }
    return 0;
}

void events_watch_each_write(const char *path)
{
    AUTO(close) int folder = beneath_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);

    events_watch(folder, path, true);
}

static void forget(const struct folder_id *id)
{
    AUTO(free) struct folder *folder = hashmap_remove(&folders, key_of(id));

    free(folder->path);
    buffer_release(&folder->missed);
}

static void take(const struct fanotify_event_metadata *event)
{
    const struct folder_id *id =
        (const void *)((const char *)(event + 1) + sizeof(struct fanotify_event_info_header));
    struct folder *folder = hashmap_get(&folders, key_of(id));
    const char *name = (const char *)id->bytes + id->handle.handle_bytes;
    enum author author = event->pid == 0   ? BY_USER
                         : event->pid == 1 ? BY_RUN_UNLESS_COVERED
                                           : BY_RUN;
    struct stat status;

    if (folder && (event->mask & FAN_DELETE_SELF))
        return forget(id);
    if (!folder || strcmp(name, ".") == 0)
        return;

    AUTO(free) char *path = path_join(folder->path, name);
    AUTO(free)
    char *original =
        author == BY_RUN && (event->mask & FAN_CREATE) ? aliases_take_original(path) : NULL;
    if (original)
        examine(original, BY_RUN);
    if (!(event->mask & FAN_ONDIR) && !examine_cares_for(path, author))
        return;
    /* The event of its move is still to come, and brings the folder's new path. */
    if (author == BY_RUN && (lstat(folder->path, &status) < 0 || status.st_ino != folder->inode))
        buffer_append(&folder->missed, (struct slice){name, strlen(name) + 1});
    examine(path, author);
}

static void give_up(void)
{
    struct error error;

    error_format(&error, ENOMEM, "", "the kernel has lost track of what the run writes: %m");
    note_failure(&error);
    examine_shares(BY_RUN_UNLESS_COVERED);
}

void events_take(void)
{
    struct fanotify_event_metadata events[2048];
    struct timespec now;
    ssize_t len;

    do {
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        len = read(GUARD_FD_EVENTS, events, sizeof(events));

        /* An event is only 4-byte aligned. */
        for (const char *at = (const char *)events; at < (const char *)events + len;) {
            struct fanotify_event_metadata event[32];
            uint32_t size;

            memcpy(&size, at, sizeof(size));
            memcpy(event, at, size);
            at += size;
            if (event->mask & FAN_Q_OVERFLOW)
                give_up();
            else
                take(event);
        }
        examine_finish_batch();
        budget_check();
    } while (len > 0);
    since = now;
}

void events_were_awaited(void)
{
    struct timespec woken;

    clock_gettime(CLOCK_REALTIME_COARSE, &woken);
    if ((woken.tv_nsec -= WAKE_UP_NANOSECONDS) < 0)
        woken = (struct timespec){woken.tv_sec - 1, woken.tv_nsec + 1000000000};
    if (time_compare(woken, since) > 0)
        since = woken;
}

struct timespec events_since(void)
{
    return since;
}
