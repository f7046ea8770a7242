/* The requests of the last minute, counted by the second. */
#pragma once

#include <stdint.h>

#define WINDOW_SECONDS 60

/* Zeroed, it is empty. */
struct window {
    uint64_t latest; /* The second that it ends with. */
    uint64_t total;
    uint64_t counts[WINDOW_SECONDS];
};

/* Moves the end to `second`. A clock that was set back does not empty the window. */
void window_advance(struct window *window, uint64_t second);

/* `second` must lie within the window. */
void window_add(struct window *window, uint64_t second, uint64_t count);

/* The seconds until the total is below `limit` again: 0 if it is now. */
uint32_t window_wait(const struct window *window, uint64_t limit);
