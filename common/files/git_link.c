#include "common/files/git_link.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/files/path.h"

#define MAX_SIZE (1 << 20) /* git's own. */

char *git_link_parse(const char *folder, struct slice text, const char *prefix)
{
    if (!slice_starts_with(text, slice_of(prefix)))
        return NULL;
    text = slice_skip(text, strlen(prefix));
    while (slice_ends_with(text, SLICE("\n")) || slice_ends_with(text, SLICE("\r")))
        text.len--;

    AUTO(free) char *spelled = xstrndup(text.ptr, text.len);
    return spelled[0] == '/' ? TAKE_PTR(spelled) : path_join(folder, spelled);
}

char *git_link_target(const char *path, const char *prefix)
{
    AUTO(close) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(free) char *folder = path_parent(path);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        file_read_fd(fd, MAX_SIZE, &text) < 0)
        return NULL;
    return git_link_parse(folder, buffer_slice(&text), prefix);
}
