/* The keeper's side of `tower-guard`; see common/wire/guard_link.h. */
#pragma once

#include "sandbox/run.h"

struct guard_process {
    int notes;                 /* -1 once the guard has finished, or died. */
    json_t *disarmed, *hidden; /* The first notes of each kind. */
    size_t left_out;
    struct error failure; /* Its message is empty unless the guard gave up. */
};

/* Starts it as process 1 of a PID namespace that all later children of this process share. Fills
 * `run->fuse` and `run->orders`. */
int guard_start(struct guard_process *guard, int program, struct kept_run *run,
                struct error *error);

/* Takes one note, or the guard's end. */
void guard_hear(struct guard_process *guard);

/* Once the guard has ended, fork() fails for want of its namespace. This gives the true cause. */
void guard_blame(struct guard_process *guard, struct error *error);
