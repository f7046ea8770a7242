/* Files in folders that a run can write. No link is followed, and no open waits for a writer.
 * A path is relative to `folder`, and "" is the folder itself. Failures are negative errnos. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/buffer.h"

/* No file that is read whole needs more. */
#define TEXT_LIMIT ((size_t)4 << 20)

DEFINE_AUTO(DIR *, closedir)

/* With O_PATH, a link at the end is itself opened. O_CREAT takes `mode`. */
int beneath_open(int folder, const char *path, int flags, mode_t mode);
int beneath_stat(int folder, const char *path, struct stat *status);

/* The folder that holds the path's last name. The second makes those that are missing. */
int beneath_open_parent(int folder, const char *path);
int beneath_make_parent(int folder, const char *path, mode_t mode);

/* Appends a plain file of at most TEXT_LIMIT bytes. */
int beneath_read(int folder, const char *path, struct buffer *text);

/* Each replaces the path in one step. */
int beneath_write(int folder, const char *path, struct slice text, mode_t mode);
int beneath_copy(int source, int folder, const char *path, mode_t mode);
int beneath_link(const char *target, int folder, const char *path);

/* Removes a file, or a folder with all that is in it. */
int beneath_remove(int folder, const char *path);

/* NULL with errno set if it cannot be listed. listing_next() leaves out "." and "..". */
DIR *beneath_list(int folder, const char *path);
const struct dirent *listing_next(DIR *listing);

/* A path that names what the descriptor refers to, for calls that take no descriptor. */
struct fd_path {
    char text[32];
};
struct fd_path fd_path(int fd);

/* The target of a link that was opened with O_PATH, or NULL. */
char *fd_link_target(int fd);

/* A hidden name that nothing has yet. */
char *unused_name(void);

/* Gives the owner those rights, which a run may have taken away to hide something. */
void fd_allow_owner(int fd, mode_t rights);

/* Whether any process has the file open for writing. `fd` is open for reading. */
bool fd_has_writer(int fd);

/* Where it is now, whatever was renamed since it was opened. */
char *fd_current_path(int fd);

/* For a hashmap of files. */
#define INODE_KEY(status)                                                                          \
    ((struct slice){(const char *)(uint64_t[]){(status)->st_dev, (status)->st_ino},                \
                    2 * sizeof(uint64_t)})

static inline int time_compare(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? (a.tv_sec > b.tv_sec) - (a.tv_sec < b.tv_sec)
                                : (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

/* Whether both are of one file, which has not changed between them. */
static inline bool same_version(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           time_compare(a->st_ctim, b->st_ctim) == 0;
}
