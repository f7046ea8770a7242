/* What the other services lend to one run: the walls, from the agent, and a token and rows, from
 * the governor. If the keeper dies, the agent takes them back by itself. */
#pragma once

#include "common/config/config.h"
#include "common/ipc/rpc.h"
#include "sandbox/run.h"

struct run_lease {
    const struct layout *layout;
    const struct operator_config *who;
    struct rpc_client agent;
    json_t *walls, *credentials; /* The replies to `sandbox.open` and `run.begin`. */
    const char *sandbox;
    struct fd_list
        doors;          /* The gateway's. Held for the agent, which fetches them after a restart. */
    size_t rows_logged; /* Of the guard's notes. */
};

/* Asks for the walls, and does not wait for them. Tells whether they close the host's sockets. */
int lease_ask(struct run_lease *lease, bool *closes_sockets, struct error *error);

/* Waits for the walls and begins the run. Takes over `description`, for its row. */
int lease_begin(struct run_lease *lease, struct kept_run *run, json_t *description,
                struct error *error);

/* Writes a row for each note that has none yet. */
int lease_log_disarmed(struct run_lease *lease, const json_t *notes, uint64_t timeout);

/* `ending` has `exit`, `why` and `limits`. Gives what the two services know of the run, and in
 * `warnings` what they could not say. */
json_t *lease_end(struct run_lease *lease, json_t *ending);
