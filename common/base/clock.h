/* All times and durations are microseconds. */
#pragma once

#include <stdint.h>

#define MSEC UINT64_C(1000)
#define SECOND (1000 * MSEC)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

uint64_t clock_monotonic(void);
uint64_t clock_realtime(void);
uint64_t clock_uptime(void); /* Unlike the monotonic clock, it counts a suspend. */

struct time_text {
    char text[40];
};

/* RFC 3339 in UTC: 2026-01-31T12:00:00.000000Z. */
struct time_text clock_format(uint64_t realtime);

/* The two largest units: "1h30m", "2s", "250ms". */
struct time_text clock_format_duration(uint64_t usec);
