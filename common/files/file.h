/* Whole files and folders. Each function gives 0 or a negative errno. */
#pragma once

#include <sys/types.h>

#include "common/base/buffer.h"

/* Appends the file to `out`; -EFBIG past `limit` bytes. */
int file_read(const char *path, size_t limit, struct buffer *out);
int file_read_fd(int fd, size_t limit, struct buffer *out);

int file_write_all(int fd, struct slice bytes);

/* Writes to a file that exists, such as one of /proc or cgroupfs. */
int file_write_at(int dir_fd, const char *name, const char *text);

/* After a crash the path holds the old contents or the new, whole. */
int file_replace(const char *path, struct slice bytes, mode_t mode);

#define FILE_REPLACE_SYSCALLS                                                                      \
    "fchmod", "fsync", "rename", "renameat", "renameat2", "unlink", "unlinkat"

/* The same, but it writes nothing if the file is right already, as a full disk would refuse. */
int file_update(const char *path, struct slice bytes, mode_t mode);

/* The steps of file_replace() before and after the rename. The caller frees `staged`. */
int file_stage(const char *path, struct slice bytes, mode_t mode, char **staged);
int file_sync_name(const char *path);

/* As file_replace(), but -EEXIST instead of overwriting. */
int file_create(const char *path, struct slice bytes, mode_t mode);

/* Gives a descriptor of a sealed file that has no name, to hand to another process. */
int file_in_memory(const char *label, struct slice bytes);

/* Makes the folder with `mode`, and missing parents with 0755. One that exists is left alone. */
int folder_make(const char *path, mode_t mode);

/* Waits for the folder's lock. It is held until the descriptor that this gives is closed. */
int folder_lock(const char *path);

/* Removes a tree, without following links or leaving its file system. Absence is success. */
int folder_remove(const char *path);
