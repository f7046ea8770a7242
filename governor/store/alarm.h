/* A timer that rings once, at the earliest time that it was set for. */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/error.h"

struct alarm {
    sd_event_source *source;
    uint64_t due; /* Monotonic; 0 while it is not set. */
    void (*ring)(void *context);
    void *context;
};

int alarm_init(struct alarm *alarm, sd_event *loop, void (*ring)(void *context), void *context,
               struct error *error);

/* Does nothing to an alarm that is released, or already set to ring sooner. */
void alarm_set(struct alarm *alarm, uint64_t delay);

void alarm_release(struct alarm *alarm);
