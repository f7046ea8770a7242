/* A change that takes access away. It holds on this host from the moment it is asked for, and is
 * tried again until it is stored with its row. Meanwhile it waits in STATE/governor/withdrawals,
 * whose room is set aside at the start, so that it outlasts a restart on a full disk. */
#pragma once

#include "governor/state/governor.h"

enum withdrawn { WITHDRAWN_TOKEN, WITHDRAWN_OPERATOR, WITHDRAWN_GRANT };

/* `name` is an id, or the operator's name. Answers with the result that the handler has set. */
int withdraw(struct rpc_call *call, enum withdrawn what, const char *name,
             const char *operator_name, const char *subject);

/* Before the store starts. */
int withdrawals_load(struct governor *governor, struct error *error);

/* After the store has reported records. */
void withdrawals_enforce(struct governor *governor);

void withdrawals_retry(void *governor);
void withdrawals_release(struct governor *governor);
