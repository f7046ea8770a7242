/* The time that has surely come: whatever is erased for its age goes by this, not by the wall
 * clock.
 *
 * It runs with the time since boot, and follows the wall clock in small steps. A larger difference,
 * from a jump or from a time when the governor was stopped, is believed only after it has held for
 * a day of running. */
#pragma once

#include <stdint.h>

/* Zeroed, it believes the first time that it is shown. */
struct sure_clock {
    uint64_t time, doubted; /* Both are stored. */
    uint64_t uptime;        /* At the last reading. */
    int64_t least_offset;   /* Of the wall clock, since it was first doubted. */
};

/* Never later than `wall`. */
uint64_t sure_clock_read(struct sure_clock *clock, uint64_t wall, uint64_t uptime);
