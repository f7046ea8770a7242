#include "cli/audit/moment.h"

#include <ctype.h>
#include <time.h>

#include "common/base/clock.h"
#include "common/base/text.h"

static const char *read_fraction(const char *at, uint64_t *usec)
{
    if (*at != '.' || !isdigit((unsigned char)at[1]))
        return at;
    at++;
    for (uint64_t weight = SECOND / 10; isdigit((unsigned char)*at); at++, weight /= 10)
        *usec += weight * (*at - '0');
    return at;
}

static const char *read_time_of_day(const char *at, struct tm *fields, uint64_t *usec)
{
    const char *after_seconds = strptime(at, "%H:%M:%S", fields);

    at = after_seconds ? read_fraction(after_seconds, usec) : strptime(at, "%H:%M", fields);
    return at && *at ? strptime(at, "%z", fields) : at;
}

static int parse_date(const char *text, uint64_t *moment)
{
    struct tm fields = {0};
    uint64_t usec = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &fields);

    if (rest && (*rest == 'T' || *rest == ' '))
        rest = read_time_of_day(rest + 1, &fields, &usec);
    if (!rest || *rest)
        return -EINVAL;

    int day = fields.tm_mday;
    long offset = fields.tm_gmtoff;
    time_t seconds = timegm(&fields) - offset;

    if (fields.tm_mday != day || seconds < 0) /* timegm() turns 30 February into March. */
        return -EINVAL;
    *moment = seconds * SECOND + usec ?: 1;
    return 0;
}

int moment_parse(const char *text, uint64_t now, uint64_t *moment)
{
    uint64_t ago = 0;

    if (text_parse_duration(text, &ago) < 0)
        return parse_date(text, moment);
    *moment = ago < now ? now - ago : 1;
    return 0;
}
