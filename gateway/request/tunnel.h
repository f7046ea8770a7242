/* Relays bytes both ways, for a CONNECT or a WebSocket, for as long as its lease lasts.
 *
 * Each direction runs by itself, and passes an end of stream on as a half-close. Between two plain
 * sockets the bytes are spliced through a pipe and never enter the process. An idle tunnel holds
 * neither pipe nor buffer. */
#pragma once

#include "gateway/request/request.h"

/* Takes over the request's connection, its lease and its reply's filter. Bytes that are queued in
 * either stream go first. */
struct tunnel *tunnel_new(struct request *request);

/* STEP_WAIT, STEP_CLOSE or STEP_DROP. */
enum step tunnel_advance(struct tunnel *tunnel);

/* Takes NULL. */
void tunnel_free(struct tunnel *tunnel);
