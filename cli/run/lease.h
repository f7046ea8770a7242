/* One run, as the sandbox service lends it. sandbox/keeper.h describes the three requests. If this
 * process dies, the service ends the run by itself. */
#pragma once

#include "common/ipc/rpc.h"

struct borrowed_run {
    struct rpc_client keeper;
    json_t *opened;  /* {groups, closes_sockets, root_key_files, missing_keys} */
    json_t *started; /* {sandbox, gateway, token, warnings} */
    int link;        /* See common/wire/command_link.h. */
    int sockets;     /* Likewise. */
    int devpts;
};

#define LEASE_CLOSED                                                                               \
    ((struct borrowed_run){RPC_CLIENT_CLOSED, .link = -1, .sockets = -1, .devpts = -1})

/* Closing it before lease_start() leaves no row. */
int lease_open(struct borrowed_run *lease, const struct layout *layout, const char *operator_name,
               uid_t uid, struct error *error);

/* `home` may be NULL. */
int lease_start(struct borrowed_run *lease, int blueprint, const char *program, const char *workdir,
                const char *home, struct error *error);

/* Waits for the closing report. It gives up when `interruption` becomes readable. */
int lease_await_report(struct borrowed_run *lease, int interruption, json_t **report,
                       struct error *error);

void lease_close(struct borrowed_run *lease);
