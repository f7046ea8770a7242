/* Serves GET /metrics on the governor's own loop. */
#pragma once

#include "governor/state/governor.h"

int metrics_server_new(struct governor *governor, const union socket_address *address,
                       struct metrics_server **server, struct error *error);
void metrics_server_free(struct metrics_server *server);
DEFINE_AUTO(struct metrics_server *, metrics_server_free)
