#include "governor/access/window.h"

void window_advance(struct window *window, uint64_t second)
{
    /* Once round the ring is enough. After a step back, the ring is simply read from elsewhere. */
    for (uint64_t step = 1; step <= WINDOW_SECONDS && window->latest + step <= second; step++) {
        uint64_t *count = &window->counts[(window->latest + step) % WINDOW_SECONDS];

        window->total -= *count;
        *count = 0;
    }
    window->latest = second;
}

void window_add(struct window *window, uint64_t second, uint64_t count)
{
    window->counts[second % WINDOW_SECONDS] += count;
    window->total += count;
}

uint32_t window_wait(const struct window *window, uint64_t limit)
{
    uint64_t left = window->total;
    uint32_t seconds = 0;

    while (left >= limit && seconds < WINDOW_SECONDS)
        left -= window->counts[(window->latest + ++seconds) % WINDOW_SECONDS];
    return seconds;
}
