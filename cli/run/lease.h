/* What the services lend to one run: the walls, from the agent, and a token, from the governor.
 * If this process dies, the agent takes both back by itself. */
#pragma once

#include "common/rpc.h"

struct lease {
    const struct layout *layout;
    json_t *walls, *credentials; /* The replies, which own the strings below. */
    const char *sandbox, *gateway, *token;
    int network, cgroup;
    int listener; /* Held for the agent, which fetches it from here after a restart. */
};

/* Call lease_end() whether or not this succeeds. */
int lease_begin(struct lease *lease, const struct layout *layout, const char *operator_name,
                struct error *error);

/* Gives {"refusals": [...], "drops": [...]}. A list is missing if its service did not answer. */
json_t *lease_end(struct lease *lease);
