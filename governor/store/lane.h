/* A thread with a database connection of its own, which does jobs in the order of their arrival. */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "governor/store/db.h"

/* The first member of a larger struct, which `work` has to itself until `done`. */
struct job {
    int (*work)(struct job *job, struct db *db); /* On the thread. Sets `error` when it fails. */
    void (*done)(struct job *job);               /* On the event loop. */
    int status;
    struct error error;
    STAILQ_ENTRY(job) link;
};

struct lane;

/* The thread starts with the first job. */
int lane_new(sd_event *loop, const struct db_target *target, uint64_t patience, struct lane **lane,
             struct error *error);

void lane_submit(struct lane *lane, struct job *job);

/* Does the job's work on the caller's thread, without waiting for any lock, and leaves `done` to
 * the caller. False if the lane has other work, is not connected, or would have had to wait. */
bool lane_try_here(struct lane *lane, struct job *job);

/* Blocks until no job is left, those that `done` submits included. */
void lane_drain(struct lane *lane);

/* The size of SQLite's write-ahead log at the lane's last commit. */
size_t lane_log_bytes(const struct lane *lane);

/* Drains it first. */
void lane_free(struct lane *lane);
