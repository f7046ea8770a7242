/* A process of the user's, outside the sandbox, that carries bytes to sockets inside it:
 *
 *   the host's loopback  -->  a port of the sandbox, for --publish
 *   the run's UNIX socket  -->  its gateway, for a client such as gh
 *
 * It dials only with sockets that the sandbox has made, so it can reach no more than the run. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/config/gateway.h"

struct relay {
    struct inlet {
        int listener;
        uint16_t port, host_port;
    } * inlets;
    size_t count;
    bool serves_socket;
    pid_t pid;
};

/* Takes "[HOST_PORT:]PORT", and listens at once. */
int relay_publish(struct relay *relay, const char *text, const struct gateway_config *gateway,
                  struct error *error);

/* Does nothing if there is nothing to carry. It ends when the run does. */
int relay_start(struct relay *relay, int socket_link, const char *gateway, struct error *error);

/* Once the run is over. */
void relay_release(struct relay *relay);
