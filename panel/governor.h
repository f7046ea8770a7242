/* The panel's one peer. */
#pragma once

#include "common/ipc/rpc.h"

struct governor_contact {
    const struct layout *layout;
    const char *address; /* "ADDR:PORT", or NULL for the UNIX socket. */
    struct role_key key;
};

/* As rpc_call(). Each call has its own connection, so a restart of the governor loses none. */
int governor_call(const struct governor_contact *governor, const char *method, json_t *params,
                  json_t **result, struct error *error);
