/* Accepts connections, except the gateway's. Whatever a profile allows, no sandbox gets as far as
 * the sign-in. */
#pragma once

#include <systemd/sd-event.h>

#include "common/net/address.h"

struct door {
    int listener, diagnostics;
    uid_t unwelcome;
    void (*admit)(void *context, int connection); /* Takes it over. */
    void *context;
};

/* Makes the sockets, so it comes before privileges are dropped. */
int door_open(struct door *door, sd_event *loop, const union socket_address *address,
              struct error *error);
