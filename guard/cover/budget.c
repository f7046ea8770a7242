#include "guard/cover/budget.h"

#include <malloc.h>
#include <sys/fanotify.h>
#include <sys/ioctl.h>

#include "common/base/clock.h"
#include "common/wire/guard_link.h"
#include "guard/base/notes.h"
#include "guard/cover/mounts.h"

#define MAX_GROWTH_MIB 256
#define MAX_WAITING_EVENTS 1000000
#define PAUSE (250 * MSEC)

void budget_check(void)
{
    static uint64_t due;
    static size_t at_first;
    struct error error;
    int waiting = 0;

    if (!mounts_have_started() || clock_monotonic() < due)
        return;

    struct mallinfo2 heap = mallinfo2();
    size_t used = heap.uordblks + heap.hblkhd;
    at_first = due ? at_first : used;
    due = clock_monotonic() + PAUSE;
    ioctl(GUARD_FD_EVENTS, FIONREAD, &waiting);
    if (used <= at_first + ((size_t)MAX_GROWTH_MIB << 20) &&
        waiting / FAN_EVENT_METADATA_LEN <= MAX_WAITING_EVENTS)
        return;
    error_format(&error, ENOMEM, "",
                 "the run was ended, as it made more folders and files than its guard can follow. "
                 "Have it write such trees to /tmp, which is not watched");
    note_failure(&error);
}
