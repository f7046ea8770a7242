/* Process 1 of the sandbox. It sets the sandbox up, starts the command, and stands in for
 * `tower run` inside: signals come down a socket, and the command's fate goes back up. When either
 * the command or that socket ends, so does every process in the sandbox. */
#pragma once

#include <signal.h>

#include "cli/run/mounts.h"
#include "cli/run/streams.h"

struct reaper_plan {
    struct furnishing files;
    int network, cgroup;
    const int *streams; /* STREAM_COUNT of them. */
    char **arguments, **variables;
    const char *not_found_hint; /* May be NULL. */
    sigset_t callers_mask;
};

struct reaper_order {
    int signal;
    bool whole_job;
};

struct reaper_report {
    int wait_status;
    int failure; /* A negative errno if the command was never started; see `error`. */
    struct error error;
};

struct reaper {
    pid_t pid;
    int socket;
};

int reaper_start(struct reaper *reaper, const struct reaper_plan *plan, struct error *error);

/* Ends the sandbox's processes, if any are left, and waits for that. */
void reaper_stop(struct reaper *reaper);
