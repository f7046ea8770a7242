#include "sandbox/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#define FIRST 3

int descriptors_keep(int *const *fds, size_t count)
{
    int end = FIRST + (int)count;

    /* Out of the way first, since one may sit where another is to go. */
    for (size_t i = 0; i < count; i++)
        if (*fds[i] < end && (*fds[i] = fcntl(*fds[i], F_DUPFD_CLOEXEC, end)) < 0)
            return -1;
    for (size_t i = 0; i < count; i++)
        if ((*fds[i] = dup3(*fds[i], FIRST + (int)i, O_CLOEXEC)) < 0)
            return -1;
    /* The service's input is /dev/null, and its errors go to root's log or terminal. */
    if (dup2(STDIN_FILENO, STDOUT_FILENO) < 0 || dup2(STDIN_FILENO, STDERR_FILENO) < 0)
        return -1;
    return close_range(end, ~0U, 0);
}
