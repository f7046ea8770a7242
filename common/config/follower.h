/* Keeps a service on the configuration in force. A change has two steps, and only a rename between
 * them, so whoever makes it can die at any point:
 *
 *   `reload {staged: NAME}`   each service prepares the file NAME beside it, or refuses it
 *   the rename                each service sees that by itself, and switches
 *   `reload`                  is answered once it has
 *
 * Preparing is done on a thread, so it holds up no call and no connection. */
#pragma once

#include "common/config/config.h"
#include "common/ipc/rpc_server.h"

struct config_user {
    void *context;

    /* On the thread. Takes over `config`. NULL if the configuration itself will do. */
    int (*prepare)(void *context, struct config *config, void **prepared, struct error *error);
    void (*release)(void *prepared); /* Goes with `prepare`. */

    /* Refuses what the service cannot take while it runs. May be NULL. */
    int (*check)(void *context, const void *prepared, struct error *error);

    /* Takes it over. The first is handed over by config_follower_new(), and is not checked. */
    void (*adopt)(void *context, void *prepared);
};

struct config_follower;

int config_follower_new(sd_event *loop, const struct layout *layout, const struct config_user *user,
                        struct config_follower **follower, struct error *error);
void config_follower_free(struct config_follower *follower); /* Takes NULL. */

/* The handler of `reload`. */
int config_follower_reload(struct config_follower *follower, struct rpc_call *call);
