/* A run from the moment that its processes exist until they and its guard are gone. */
#pragma once

#include "sandbox/guard.h"
#include "sandbox/lease.h"

struct life {
    struct kept_run run;
    struct run_lease lease;
    struct guard_process guard;

    int caller;   /* Watched for a hang-up. */
    int children; /* The other end of `run.keeper`. */
    int reaper;   /* A pidfd. */
    int door;     /* Listens for root's requests about this run. */
    int signals;
    int over[2]; /* A pipe that is closed once the run's row is written. */

    uint64_t kill_time; /* When its processes are to be killed; 0 for never. */
    bool gone;          /* They are. */
    bool log_is_away;

    int wait_status;
    bool refused_user_namespaces;
    char *why;            /* Set if Tower ended it. */
    struct error failure; /* Its message is empty unless that was for a fault. */
};

/* Returns when the run's processes are gone and its guard has swept. */
void life_follow(struct life *life);
