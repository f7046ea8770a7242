/* `admin.action` rows of changes that are made outside the governor. They wait as intents, or in
 * the vault. The agent delivers them by itself; a command does so too, to have them there when it
 * ends. */
#pragma once

#include "common/ipc/rpc.h"
#include "common/state/intent.h"

/* The person behind the command: the user who called sudo, else the user who runs it. */
const char *admin_actor(void);

/* As intent_commit(), for a change that will not be undone. */
int admin_commit(const struct layout *layout, const char *action, const char *subject,
                 const char *staged, const char *path, struct error *error);

/* Hands waiting rows to the governor, if it answers. */
void admin_deliver(const struct layout *layout);

/* The same for those of the vault, on a connection that is open. */
void admin_deliver_from_vault(const struct layout *layout, struct rpc_client *vault);
