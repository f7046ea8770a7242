/* Passes a pipe or a file on through a pipe of its own, and takes from the source only what was
 * read at the other end. The rest is left for whoever reads on after `tower run`. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

struct feed {
    int from; /* Stays the caller's. */
    int to;   /* -1 once it has ended. */
    bool from_pipe;
    size_t offered; /* Bytes that were put into `to` and are still in `from`. */
};

/* Gives the end to read from, or -1 with errno set. */
int feed_open(struct feed *feed, int from, bool from_pipe);

/* What to wait for before the next step. */
struct pollfd feed_wait(const struct feed *feed);
void feed_step(struct feed *feed);

void feed_close(struct feed *feed);
