/* The pin of one `tower run`: a cgroup, and a network namespace with the gateway's listener in it.
 * It lives as long as the process that asked for it. */
#pragma once

#include "agent/agent.h"
#include "common/ipc/rpc_server.h"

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

/* Handlers of the calls of those names. */
int sandbox_open(struct rpc_call *call);
int sandbox_close(struct rpc_call *call);

/* As in `status`, and in the ledger. */
json_t *sandbox_to_json(const struct pin *pin);
json_t *sandbox_save(const struct pin *pin);

/* Takes over a sandbox of an earlier agent. sandbox_tend() ends it if its owner is gone. */
struct pin *sandbox_restore(struct agent *agent, const char *id, json_t *saved, bool same_boot);

/* Like pins_tend(). */
void sandbox_tend(struct pin *pin, bool renew);

/* Hands every listener to a gateway that has not had them. */
void sandboxes_offer_listeners(struct agent *agent);

/* Removes what an agent left that died while opening one. */
void sandboxes_sweep(struct agent *agent);
