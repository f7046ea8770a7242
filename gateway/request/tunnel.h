/* Relays bytes both ways, for a CONNECT or a WebSocket, for as long as its lease lasts.
 *
 * Each direction runs by itself, and passes an end of stream on as a half-close. Between two plain
 * sockets the bytes are spliced through a pipe and never enter the process. An idle tunnel holds
 * neither pipe nor buffer. */
#pragma once

#include "gateway/links/governor.h"
#include "gateway/reply/filter.h"
#include "gateway/request/client.h"
#include "gateway/upstream/connection.h"

/* Takes over the connection, the lease, and what `filter` holds. That may be NULL; else it gets
 * all that comes from upstream. Bytes that are queued in either stream go first. */
struct tunnel *tunnel_new(struct client *client, struct connection *upstream, struct lease *lease,
                          struct reply_filter *filter);

/* STEP_WAIT, STEP_CLOSE or STEP_DROP. */
enum step tunnel_advance(struct tunnel *tunnel);

/* Takes NULL. */
void tunnel_free(struct tunnel *tunnel);
