/* Speaks to the corporate proxy that `upstream_proxy` names. */
#pragma once

#include "common/base/secret.h"
#include "gateway/io/stream.h"
#include "gateway/reply/mask.h"

/* Appends the Proxy-Authorization line, unless `credentials` is NULL. */
void proxy_write_authorization(struct buffer *out, const struct secret *credentials);

/* Finds that line's value in a reply. */
struct mask *proxy_mask_new(const struct secret *credentials);

void proxy_ask_for_tunnel(struct stream *stream, const struct host *host, uint16_t port,
                          const struct secret *credentials);

/* Gives 0 once the tunnel stands, -EAGAIN, or a failure with its cause. Bytes that came through
 * the tunnel already stay in the stream. */
int proxy_await_tunnel(struct stream *stream, struct error *error);
