/* What the reaper and all its children may not ask of the kernel. None of it can be undone. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

/* Whether confine_sockets() closes every UNIX socket that was made outside, wherever its file lies.
 * It does nothing on an older kernel. */
bool confine_closes_sockets(void);
int confine_sockets(struct error *error);

/* A call that makes a user namespace waits until confine_refuse() is given `refusals`, which then
 * is readable. It is -1 where the kernel refuses those calls by itself. */
int confine_filter_calls(int *refusals, struct error *error);
void confine_refuse(int refusals);
