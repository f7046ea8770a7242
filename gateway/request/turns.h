/* The calls on a WebSocket to a model. Each message of the client's is read as a body is. One that
 * starts a call, or wants something, gets a lease of its own before its last piece goes upstream.
 * That lease ends when the provider reports what the call has cost. */
#pragma once

#include "gateway/request/request.h"

/* For a request that has had its 101. `lease` is the socket's, and it and the meter, which may be
 * NULL, must outlast the turns. */
struct turns *turns_new(const struct request *request, struct held_lease *lease,
                        struct meter *meter);
void turns_free(struct turns *turns); /* Takes NULL. */

/* Whether a message waits for its verdict, or has been refused. No more is read meanwhile. */
bool turns_are_stopped(struct turns *turns);

/* Takes what it can off `in`, and appends what may go upstream. */
void turns_pass(struct turns *turns, struct buffer *in, struct buffer *out);

/* Whether a call that is under way has lost its lease. */
bool turns_are_revoked(const struct turns *turns);

/* Whether a message was refused, and whether calls from before it are still running. */
bool turns_have_refusal(const struct turns *turns);
bool turns_are_running(const struct turns *turns);

/* An error event, as the APIs send them, and a close frame. */
void turns_write_refusal(const struct turns *turns, struct buffer *out);
