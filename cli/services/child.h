/* One service under the supervisor.
 *
 *   stopped --start--> starting --READY=1--> running --stop--> stopping --exit--> stopped
 *                        ^   |                  |
 *                  pause |   | exit             | exit
 *                        |   v                  |
 *                      restarting <-------------+
 *
 * An exit during the start that somebody asked for is that caller's error, and is not retried. */
#pragma once

#include "common/base/clock.h"
#include "common/host/layout.h"
#include "common/ipc/rpc_server.h"

#define CHILD_START_LIMIT (90 * SECOND)
#define CHILD_STOP_LIMIT (10 * SECOND)

enum child_state { CHILD_STOPPED, CHILD_STARTING, CHILD_RUNNING, CHILD_RESTARTING, CHILD_STOPPING };

struct child {
    enum service service;
    const struct layout *layout;
    sd_event *loop;
    bool own_log; /* Else it shares the supervisor's standard error. */
    void (*before_reaping)(void *context);
    void *context;

    enum child_state state;
    pid_t pid;
    unsigned restarts;
    uint64_t pause;
    sd_event_source *exit_watch, *timer;
    struct rpc_call *waiter;
    struct error problem; /* Its last words. */
};

/* Each is an rpc handler's result. */
int child_start(struct child *child, struct rpc_call *call);
int child_stop(struct child *child, struct rpc_call *call);

/* Takes a message that it sent with sd_notify(). */
void child_notified(struct child *child, const char *message);

json_t *child_describe(const struct child *child);

int child_open_log(const struct layout *layout, const char *name, struct error *error);
