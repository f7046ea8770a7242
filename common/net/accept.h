#pragma once

#include <systemd/sd-event.h>

#include "common/net/address.h"

/* accept4() for the listener that `source` watches. Out of descriptors a listener stays ready, so
 * the source is then slowed down rather than left to spin. `peer` may be NULL. */
int accept_paced(sd_event_source *source, int listening, union socket_address *peer);
