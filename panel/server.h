/* HTTP, on threads of libmicrohttpd's own. They share nothing that changes. */
#pragma once

#include "panel/access.h"
#include "panel/api.h"

struct server {
    struct access access;
    struct panel_api api;
    struct MHD_Daemon *daemon;
    char cookie_name[32];
};

int server_start(struct server *server, struct error *error);

/* Takes over an accepted connection. Past the limit it is closed. */
void server_adopt(void *server, int connection);

void server_stop(struct server *server);
