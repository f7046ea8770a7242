/* What to tell someone who was refused a host. A tunnel to a provider's own host carries no key and
 * meets no budget, so they are sent to the provider's route, and never told to allow the tunnel. */
#pragma once

#include "common/config/config.h"

/* The provider at that host and port, or NULL. One that the operator may call comes first. Port 0,
 * as of a lookup, stands for any. */
const struct provider *provider_at_host(const struct config *config,
                                        const struct operator_config *who, struct slice host,
                                        uint16_t port);

/* Appends what to do instead. `reload` is the command that applies the configuration. */
void provider_advise_route(struct buffer *out, const struct operator_config *who,
                           const struct provider *provider, const char *reload);

/* Whether any grant could lead there. */
bool host_is_grantable(const struct host *host);

/* What a grant needs beside the host and the port, as far as those two tell. */
bool host_is_plainly_private(const struct host *host);
bool port_opens_without_tls(uint16_t port);

/* Appends what follows `tower` in the command that opens the host for an hour. */
void host_advise_grant(struct buffer *out, const struct operator_config *who,
                       const struct host *host, uint16_t port, bool as_private);
