/* Standard input, output and error are the only descriptors that enter the sandbox, and each
 * enters in a form that gives no more than its bytes. */
#pragma once

#include "cli/run/feed.h"
#include "cli/run/pump.h"
#include "common/base/error.h"
#include "common/host/layout.h"
#include "common/wire/command_link.h"

#define STREAM_TERMINAL (-2)

struct streams {
    int inside[STREAM_COUNT];        /* What the command gets: a descriptor or STREAM_TERMINAL. */
    struct pump pumps[STREAM_COUNT]; /* Open for those that are relayed. */
    struct feed feed; /* Open for input from a pipe, or from a file that cannot be mounted. */
    int input_file;   /* Shares its position with `inside[0]`; or -1. */
};

/* Call it before root becomes the user, and streams_close() whether or not it succeeds. */
int streams_open(struct streams *streams, const struct layout *layout, struct error *error);

/* Closes this process's copies of `inside`, once the sandbox has its own. */
void streams_hand_over(struct streams *streams);

void streams_close(struct streams *streams);
