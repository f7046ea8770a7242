#include "gateway/links/spool_file.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"

#define APPENDED_MAX ((size_t)4 * 1024 * 1024)
#define FILE_MAX ((size_t)32 * 1024 * 1024)

static int reopen(struct spool_file *file)
{
    auto_close(&file->fd);
    file->fd = open(file->path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return file->fd < 0 ? -errno : 0;
}

int spool_file_open(struct spool_file *file, const char *path, struct buffer *frames)
{
    *file = (struct spool_file){xstrdup(path), -1};

    int status = reopen(file) ?: file_read_fd(file->fd, FILE_MAX, frames);

    file->is_behind = buffer_len(frames) > 0;
    return status;
}

bool spool_file_append(struct spool_file *file, struct slice frames)
{
    file->appended += frames.len;
    file->is_behind =
        file->is_behind || file->appended > APPENDED_MAX || file_write_all(file->fd, frames) < 0;
    return !file->is_behind || clock_monotonic() < file->next_try;
}

void spool_file_replace(struct spool_file *file, struct slice frames)
{
    /* Emptying it works on a full disk too. */
    int status = !frames.len && ftruncate(file->fd, 0) == 0 ? 0 : file_replace(file->path, frames, 0600) ?: reopen(file);

    if (status < 0 && !file->next_try)
        log_warning("cannot write %s (%s); a crash would leave its refusals only in the journal",
                    file->path, strerror(-status));
    file->is_behind = status < 0;
    file->next_try = status < 0 ? clock_monotonic() + SECOND : 0;
    file->appended = 0;
}

void spool_file_close(struct spool_file *file)
{
    auto_close(&file->fd);
    free(TAKE_PTR(file->path));
}
