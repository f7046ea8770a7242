/* Keeps the services running where systemd does not. One process an instance, with a JSON socket
 * for root:
 *
 *   start {service}  answers when it is ready, or with the reason why it is not
 *   stop {service}   answers when it has exited
 *   status           {SERVICE: {pid, state, restarts, problem}}, for those that should run
 *   retire           exits if no service should run; {retired}
 */
#pragma once

#include "common/ipc/rpc.h"

/* -ECONNREFUSED if there is none. */
int supervisor_connect(struct rpc_client *client, const struct layout *layout, struct error *error);

/* Starts one and connects. Unless `detach`, it logs to our standard error and ends with us. */
int supervisor_spawn(struct rpc_client *client, const struct layout *layout, bool detach,
                     struct error *error);

/* Ends it, and waits for that, if it has nothing left to do. Gives whether it did. */
bool supervisor_retire(struct rpc_client *client);

/* Where `tower supervise` finds its listening socket. */
#define SUPERVISOR_LISTEN_FD 3
