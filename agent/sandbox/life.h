/* What opening and recovering a sandbox share. */
#pragma once

#include "agent/sandbox/sandbox.h"

struct pin *sandbox_new(struct agent *agent, const char *id, const char *operator_name);

/* Lets go of one that the agent does not list. Its walls stay. */
void sandbox_free(struct pin *pin);

/* Ends the sandbox when its owner exits. */
int sandbox_watch_owner(struct pin *pin);

/* Call it inside the sandbox's namespace. */
int sandbox_connect_netfilter(struct pin *pin, struct error *error);

union socket_address sandbox_gateway(const struct sandbox *sandbox);

/* The params that name it to the gateway. */
json_t *sandbox_naming(const struct pin *pin);

/* Starts its end, which takes later turns of the loop. */
void sandbox_end(struct pin *pin);

/* Frees one whose cgroup is gone. Its table goes with its namespace. */
void sandbox_remove(struct pin *pin);

json_t *sandbox_save(const struct pin *pin);
