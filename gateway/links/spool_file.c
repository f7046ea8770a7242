#include "gateway/links/spool_file.h"

#include <fcntl.h>

#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "gateway/links/spool.h"

#define SPOOL_FILE_MAX ((size_t)16 * 1024 * 1024)

int spool_file_restore(const struct layout *layout, struct error *error)
{
    AUTO(free) char *path = xasprintf("%s/spool", layout->state_of[SERVICE_GATEWAY]);
    AUTO(close) int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    AUTO(buffer_release) struct buffer frames = {0};
    int status = fd < 0 ? -errno : file_read_fd(fd, SPOOL_FILE_MAX, &frames);

    if (status == 0)
        status = spool_add_encoded(buffer_slice(&frames));
    if (status == -EPROTONOSUPPORT)
        return error_set(error, EPROTO, "%s is from a newer Tower; run that, or remove it", path);
    if (status == -EBADMSG)
        log_warning("%s is damaged; some refusals are only in the journal", path);
    else if (status < 0)
        return error_set(error, -status, "cannot read %s: %m", path);
    if (ftruncate(fd, 0) < 0)
        return error_set(error, errno, "cannot empty %s: %m", path);
    return TAKE_FD(fd);
}

void spool_file_save(int fd)
{
    AUTO(buffer_release) struct buffer frames = {0};

    spool_drain(&frames);
    if (file_write_all(fd, buffer_slice(&frames)) < 0)
        log_warning("cannot keep the spool; its refusals are only in the journal");
}
