/* The one host that a connection is bound to: because it was captured on its way there, or because
 * it opened a tunnel there and then spoke plain HTTP. */
#pragma once

#include "common/wire/capture.h"
#include "gateway/links/lease.h"
#include "gateway/shared/origin.h"
#include "gateway/upstream/connection.h"

struct site {
    struct host host;
    uint16_t port;
    struct capture_note note; /* Zeroed unless it was captured. */

    /* From the CONNECT to the HTTP requests that follow it. The first takes the last two over. */
    bool serves_http, has_token;
    char token_hash[TOKEN_HASH_LEN];
    struct held_lease *lease;
    struct connection *upstream;
};

/* NULL if the connection has no note. */
struct site *site_of_arrival(const struct arrival *arrival);

/* Takes NULL. */
void site_free(struct site *site);
