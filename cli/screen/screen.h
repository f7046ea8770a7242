/* Shows on the caller's terminal, through the filter, what is printed to a private one.
 *
 * The kernel lets no other writer into a blocking write, whereas a short one could end inside a
 * sequence that a second run then completes. So a thread writes, and the caller never waits. */
#pragma once

#include <poll.h>
#include <pthread.h>

#include "cli/screen/filter.h"

struct screen {
    int from, to; /* Both -1 once it has ended. */
    struct screen_filter filter;

    struct buffer shown; /* The writer's, while there is one. */
    pthread_t writer;
    bool has_writer;
    int written; /* An eventfd. */
};

#define SCREEN_CLOSED ((struct screen){.from = -1, .to = -1, .written = -1})

/* Takes over a pseudo-terminal's master, which is non-blocking, and the caller's terminal. */
int screen_open(struct screen *screen, int from, int to);
void screen_close(struct screen *screen);

static inline bool screen_is_open(const struct screen *screen)
{
    return screen->from >= 0;
}

/* What to wait for before the next step. */
struct pollfd screen_wait(const struct screen *screen);
void screen_step(struct screen *screen);

/* A step for when the command is gone. With nothing left, it undoes the modes, and then closes. */
void screen_drain(struct screen *screen);

/* Around a stop of the job. These two wait for the terminal. */
void screen_leave(struct screen *screen);
void screen_return(struct screen *screen);
