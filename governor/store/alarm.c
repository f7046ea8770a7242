#include "governor/store/alarm.h"

#include "common/base/clock.h"

static int on_time(sd_event_source *source, uint64_t usec, void *context)
{
    struct alarm *alarm = context;

    (void)source, (void)usec;
    alarm->due = 0;
    alarm->ring(alarm->context);
    return 0;
}

int alarm_init(struct alarm *alarm, sd_event *loop, void (*ring)(void *context), void *context,
               struct error *error)
{
    *alarm = (struct alarm){.ring = ring, .context = context};

    int status =
        sd_event_add_time(loop, &alarm->source, CLOCK_MONOTONIC, UINT64_MAX, MSEC, on_time, alarm);

    return status < 0 ? error_set(error, -status, "Cannot set up a timer: %m") : 0;
}

void alarm_set(struct alarm *alarm, uint64_t delay)
{
    uint64_t due = clock_monotonic() + delay;

    if (!alarm->source || (alarm->due && alarm->due <= due))
        return;
    alarm->due = due;
    sd_event_source_set_time(alarm->source, due);
    sd_event_source_set_enabled(alarm->source, SD_EVENT_ONESHOT);
}

void alarm_release(struct alarm *alarm)
{
    alarm->source = sd_event_source_disable_unref(alarm->source);
}
