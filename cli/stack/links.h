/* Finds where a container's network meets the host's. */
#pragma once

#include <sys/types.h>

#include "common/base/text.h"
#include "common/net/address.h"

/* Appends to `names` the host's end of each veth in the network namespace of `pid`. Any other
 * kind of link is an error, since the host would not see its traffic. */
int links_find_host_ends(pid_t pid, json_t *names, struct error *error);

/* Makes the gateway its default route, so that gVisor sends what is to be captured, and gives the
 * address from which it then comes. -ENETUNREACH if it is not on the gateway's network. */
int links_route_to_gateway(pid_t pid, const char *gateway, struct host *own, struct error *error);
