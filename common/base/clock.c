#include "common/base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "common/base/cleanup.h"

static uint64_t now(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

uint64_t clock_monotonic(void)
{
    return now(CLOCK_MONOTONIC);
}

uint64_t clock_uptime(void)
{
    return now(CLOCK_BOOTTIME);
}

uint64_t clock_realtime(void)
{
    return now(CLOCK_REALTIME);
}

struct time_text clock_format(uint64_t realtime)
{
    time_t seconds = (time_t)(realtime / SECOND);
    struct time_text out;
    struct tm parts;
    size_t len = strftime(out.text, sizeof(out.text), "%FT%T", gmtime_r(&seconds, &parts));

    snprintf(out.text + len, sizeof(out.text) - len, ".%06" PRIu64 "Z", realtime % SECOND);
    return out;
}

struct time_text clock_format_duration(uint64_t usec)
{
    static const struct {
        const char *name;
        uint64_t scale;
    } units[] = {{"d", DAY}, {"h", HOUR}, {"m", MINUTE}, {"s", SECOND}, {"ms", MSEC}};
    struct time_text out;
    size_t i = 0;

    while (i + 1 < ARRAY_LEN(units) && usec < units[i].scale)
        i++;

    size_t len =
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s", usec / units[i].scale, units[i].name);
    uint64_t rest = i + 1 < ARRAY_LEN(units) ? usec % units[i].scale / units[i + 1].scale : 0;
    if (rest > 0)
        snprintf(out.text + len, sizeof(out.text) - len, "%" PRIu64 "%s", rest, units[i + 1].name);
    return out;
}
