/* Callers who are not root: admins, who have the panel's role, and users, who see only the
 * operators that list them. */
#pragma once

#include "governor/state/governor.h"

enum role people_identify(void *governor, const struct caller *caller);

/* Whether the caller may know of that operator, which may be NULL or gone. */
bool may_see(const struct rpc_call *call, const char *operator_name);

/* The operator `wanted`, or for NULL the caller's default one. */
int choose_operator(struct rpc_call *call, const char *wanted, const struct operator_config **who);

/* Holds a user's query of the log to their own operators. */
int narrow_query(struct rpc_call *call);

/* What the caller may see of an agent's report: {pins?, sandboxes, vault}. */
json_t *narrow_report(const struct rpc_call *call, const json_t *report);
