/* Leases whose link is gone: the gateway has lost it, or an earlier governor held them. Each is
 * resumed, gets its outcome in a handover, or after a wait is charged and logged as `interrupted`.
 */
#pragma once

#include "governor/verdict/lease.h"

/* For an active lease that has a row and no link. */
void stranded_add(struct lease *lease);

struct lease *stranded_find(const struct governor *governor, uint64_t seq);

void stranded_resume(struct gateway_link *link, uint64_t id, const struct frame_resume *resume,
                     uint64_t now);
void stranded_close(struct lease *lease, const struct frame_outcome *outcome, uint64_t now);

/* Once a heartbeat. Sets `knows_stranded` once those of an earlier governor are known. */
void stranded_tend(struct governor *governor);

/* They are left to the next governor. */
void stranded_release(struct governor *governor);
