#include "governor/store/sqlite_vfs.h"

#include <sqlite3.h>
#include <stdio.h>

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* sqlite.org/fileformat2.html, 4.1: a frame is a header and a page. The header's second number is
 * zero in all but the last frame of a commit. */
#define FRAME_HEADER_LEN 24

/* The unix layer writes less than 128 KiB at a time, and a page has at most 64 KiB. */
#define GATHERED_MAX ((size_t)60 * 1024)

/* Lies behind the unix layer's own struct, in a write-ahead log's sqlite3_file. */
struct gatherer {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *unix_methods;
    struct buffer frames;
    sqlite3_int64 offset;
    bool page_is_next, commits;
};

static sqlite3_vfs *unix_vfs;

static struct gatherer *gatherer_of(sqlite3_file *file)
{
    return (struct gatherer *)((char *)file + unix_vfs->szOsFile);
}

static int write_gathered(sqlite3_file *file)
{
    struct gatherer *gatherer = gatherer_of(file);
    struct slice frames = buffer_slice(&gatherer->frames);
    int code = gatherer->unix_methods->xWrite(file, frames.ptr, frames.len, gatherer->offset);

    buffer_consume(&gatherer->frames, frames.len);
    return code;
}

static int write_log(sqlite3_file *file, const void *data, int len, sqlite3_int64 offset)
{
    struct gatherer *gatherer = gatherer_of(file);
    struct buffer *frames = &gatherer->frames;
    struct slice bytes = {data, len};
    bool follows =
        buffer_len(frames) && offset == gatherer->offset + (sqlite3_int64)buffer_len(frames);
    bool is_page = gatherer->page_is_next && follows;

    if (!follows) { /* Anything that is left belongs to a commit that was abandoned. */
        buffer_clear(frames);
        gatherer->offset = offset;
    }
    gatherer->page_is_next = len == FRAME_HEADER_LEN;
    buffer_append(frames, bytes);
    if (gatherer->page_is_next) {
        struct cursor header = cursor_of(slice_skip(bytes, 4));

        gatherer->commits = cursor_uint(&header, 4) != 0;
        return SQLITE_OK;
    }
    if (is_page && !gatherer->commits && buffer_len(frames) < GATHERED_MAX)
        return SQLITE_OK;
    return write_gathered(file);
}

static int close_log(sqlite3_file *file)
{
    buffer_release(&gatherer_of(file)->frames);
    return gatherer_of(file)->unix_methods->xClose(file);
}

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                     int *out_flags)
{
    int code = unix_vfs->xOpen(unix_vfs, path, file, flags, out_flags);
    struct gatherer *gatherer = gatherer_of(file);

    (void)vfs;
    if (code != SQLITE_OK || !(flags & SQLITE_OPEN_WAL))
        return code;
    *gatherer = (struct gatherer){.methods = *file->pMethods, .unix_methods = file->pMethods};
    gatherer->methods.xWrite = write_log;
    gatherer->methods.xClose = close_log;
    file->pMethods = &gatherer->methods;
    return SQLITE_OK;
}

static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    (void)vfs;
    return snprintf(out, size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

void sqlite_vfs_register(void)
{
    static sqlite3_vfs vfs;

    unix_vfs = sqlite3_vfs_find("unix");
    vfs = *unix_vfs;
    vfs.zName = SQLITE_VFS_NAME;
    vfs.szOsFile += sizeof(struct gatherer);
    vfs.xOpen = open_file;
    vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&vfs, 0);
}
