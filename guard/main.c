/* tower-guard. The sandbox service starts one for each run; see common/guard_link.h. */
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/guard_link.h"

int main(void)
{
    struct mount_order start = {.kind = MOUNT_START};
    int answer;

    if (send(GUARD_FD_MOUNTS, &start, sizeof(start), MSG_NOSIGNAL) < 0 ||
        recv(GUARD_FD_MOUNTS, &answer, sizeof(answer), 0) != sizeof(answer))
        return EXIT_FAILURE;
    return recv(GUARD_FD_NOTES, &answer, sizeof(answer), 0) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
