/* The governor on TCP. A caller proves a role's key in the TLS handshake, and is then handed over:
 * the gateway to the verdict server, any other role to the JSON methods. */
#pragma once

#include "governor/state/governor.h"

/* As root: reads the keys and binds. Leaves `*listener` NULL if none is configured. */
int tcp_listener_new(struct governor *governor, const struct governor_config *config,
                     struct tcp_listener **listener, struct error *error);
void tcp_listener_free(struct tcp_listener *listener);
