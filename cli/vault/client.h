/* A command's line to vaultd. If the service is down, a private vaultd stands in until the line is
 * closed, so the commands work either way and the database has one writer. */
#pragma once

#include "cli/base/command.h"
#include "common/ipc/rpc.h"

struct vault_client {
    struct rpc_client rpc;
    pid_t private_pid; /* 0 when the service answers. */
    const struct layout *layout;
    struct error *error;
};

#define VAULT_CLIENT_CLOSED ((struct vault_client){.rpc = RPC_CLIENT_CLOSED})

/* For a command that is about to hold a key: no dumps, no tracing, and JSON is wiped. */
void vault_guard_process(void);

/* Refuses an instance that has no vault yet, unless `enrolling`. */
int vault_connect(struct vault_client *client, struct invocation *call, bool enrolling);

/* As rpc_call(), with the error in the invocation. */
int vault_call(struct vault_client *client, const char *method, json_t *params, json_t **result);

/* The same for a change, which vaultd records under the name of whoever runs this command. */
int vault_change(struct vault_client *client, const char *method, json_t *params, json_t **result);

/* All rows of secret.list or secret.export. */
int vault_fetch_rows(struct vault_client *client, const char *method, json_t **rows);

void vault_close(struct vault_client *client);

static inline void auto_vault_close(struct vault_client *client)
{
    vault_close(client);
}
