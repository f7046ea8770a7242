/* What leases take from their operators' budgets.
 *
 * A call is let through only while what has been used, plus the most that the calls in flight can
 * still cost, is below the limit. So the day ends at most one call over. Others wait in line. */
#pragma once

#include "governor/verdict/lease.h"

/* Replaces what the lease had reserved. */
void spending_reserve(struct lease *lease, uint64_t tokens);

/* `lease` is NULL for a call that was allowed on an earlier connection, or by an earlier governor.
 */
void spending_charge(struct governor *governor, struct lease *lease,
                     const struct frame_usage *usage, uint64_t now);

void spending_count_call(const struct lease *lease, const struct frame_outcome *outcome,
                         uint64_t now);

bool spending_line_has_room(const struct governor *governor, const char *operator_name);
void spending_join_line(struct lease *lease);
void spending_leave_line(struct lease *lease);
void spending_serve_line(struct governor *governor);
