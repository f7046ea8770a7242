/* Moves bytes one way between two descriptors without blocking. Each is a socket or non-blocking.
 */
#pragma once

#include <poll.h>

#include "cli/screen/answers.h"
#include "common/base/slice.h"

struct pump {
    int from, to;                  /* Both -1 once it has ended. */
    struct answer_filter *answers; /* For keys; else NULL. */
    size_t start, end;
    char data[64 * 1024];
};

/* Takes over both descriptors. */
void pump_open(struct pump *pump, int from, int to);
void pump_close(struct pump *pump);

static inline bool pump_is_open(const struct pump *pump)
{
    return pump->from >= 0;
}

/* What to wait for before the next step. */
struct pollfd pump_wait(const struct pump *pump);

/* Gives the bytes that were newly read. The pump closes at the end of input or on an error. */
struct slice pump_step(struct pump *pump);

/* For when the writer is gone: moves what is left, and closes instead of waiting for more. */
void pump_drain(struct pump *pump);
