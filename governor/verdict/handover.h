/* What a gateway has kept while the governor was away: refusals, and the usage and outcomes of
 * calls that went on. The gateway sends it until it has a receipt, and it counts once. */
#pragma once

#include "governor/verdict/server.h"

/* -EBADMSG if the link has one under way. */
int handover_take(struct gateway_link *link, uint64_t id, struct slice frames);

void handover_forget_link(struct gateway_link *link);
