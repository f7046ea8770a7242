#include "governor/store/sure_clock.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/clock.h"

#define SMALL_STEP MINUTE
#define BELIEVED_AFTER DAY

uint64_t sure_clock_read(struct sure_clock *clock, uint64_t wall, uint64_t uptime)
{
    uint64_t elapsed = clock->uptime ? uptime - clock->uptime : 0;
    int64_t offset = (int64_t)(wall - clock->time - elapsed);

    if (!clock->time || llabs(offset) <= (int64_t)SMALL_STEP) {
        *clock = (struct sure_clock){wall, .uptime = uptime};
        return wall;
    }
    clock->uptime = uptime;
    clock->time += elapsed;
    clock->doubted += elapsed;
    if (!clock->least_offset || llabs(offset) < llabs(clock->least_offset))
        clock->least_offset = offset;
    if (clock->doubted >= BELIEVED_AFTER)
        *clock = (struct sure_clock){clock->time + clock->least_offset, .uptime = uptime};
    return MIN(clock->time, wall);
}
