/* Whoever starts and stops an instance's services: systemd, or the supervisor. */
#pragma once

#include "common/ipc/rpc.h"

/* A set of services has a bit for each. */
#define ALL_SERVICES ((1U << CORE_SERVICE_COUNT) - 1)

struct manager {
    const struct layout *layout;
    bool systemd;
    struct rpc_client supervisor;
    int lock;
};

#define MANAGER_CLOSED ((struct manager){.supervisor = RPC_CLIENT_CLOSED, .lock = -1})

/* Waits for any other command that has it open. */
int manager_open(struct manager *manager, const struct layout *layout, struct error *error);
void auto_manager_close(struct manager *manager);

/* Starts a supervisor if nobody is in charge, and then gives 1. */
int manager_supervise(struct manager *manager, bool detach, struct error *error);

/* All of them or none. */
int manager_start(struct manager *manager, unsigned services, struct error *error);
int manager_stop(struct manager *manager, unsigned services, struct error *error);
