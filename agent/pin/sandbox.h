/* What the pin of one `tower run` has beyond others: a network namespace with the gateway's
 * listener in it, and an owner with whom it ends. */
#pragma once

#include <systemd/sd-event.h>

#include "agent/host/netfilter.h"
#include "common/base/text.h"
#include "common/ipc/channel.h"

struct sandbox {
    struct agent *agent;
    char *operator_name;
    pid_t owner;
    uint64_t listener_inode;
    uint16_t port;
    uint64_t started;
    json_t *drops;   /* The summary for `sandbox.close`. */
    json_t *outcome; /* The params of the governor's `sandbox.end`. */

    int netns;
    struct fd_list doors; /* See enum sandbox_door. */
    struct netfilter netfilter;
    sd_event_source *owner_exit;

    uint64_t stop_passed_at; /* When an order to stop it went to the sandbox service. */
    sd_event_source *ending; /* Set from the moment that it is to end. */
    uint64_t ending_delay;
    struct rpc_call *closing;
};
