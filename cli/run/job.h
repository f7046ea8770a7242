/* Makes `tower run` look like the command itself to whoever started it: it takes the same signals,
 * stops when the command stops, and ends the way that the command ended. */
#pragma once

#include "cli/run/reaper.h"
#include "cli/run/terminal.h"

struct job {
    struct reaper reaper;
    struct terminal terminal;
    struct streams streams;
    int signals;
    bool ended;
    int wait_status;
};

/* From here on signals are held for the command. Gives the mask that was in force. */
int job_catch_signals(struct job *job, sigset_t *callers_mask, struct error *error);

/* Relays until the command has ended and its output is out. */
int job_follow(struct job *job, struct error *error);

/* Gives the command's exit status, or dies of the signal that the command died of. */
int job_mirror_end(const struct job *job);
