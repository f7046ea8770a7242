/* The gateway's JSON socket. docs/gateway.md lists its methods. */
#pragma once

#include "common/config/follower.h"
#include "gateway/links/link.h"

struct control {
    sd_event *loop;
    struct layout layout;
    union socket_address listen_override; /* --listen, or AF_UNSPEC. */
    bool serves_links;                    /* --capture */
    struct link_address governor, vault;
    struct config_follower *follower;
};

/* Publishes the configuration in force, now and whenever it changes. Sets `follower`. */
int control_load(struct control *control, struct error *error);

struct rpc_server *control_server_new(struct control *control);
