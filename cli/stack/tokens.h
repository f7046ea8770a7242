/* Each start of a container gets a runtime token, which ends with it. Only its id is kept. */
#pragma once

#include "cli/stack/handover.h"
#include "cli/stack/stack.h"

/* Stages the token, and a shell file with the variables of `tower env`, for `uid`. Gives a
 * descriptor to keep open until the container has a process. */
int tokens_issue(const struct stack *stack, const char *container, uid_t uid,
                 struct key_handover *handover, const char **token_file, const char **env_file,
                 struct error *error);

/* NULL stands for all containers. If the governor is away, the agent or a later start asks again.
 */
void tokens_revoke(const struct layout *layout, const char *container);

/* Those of containers that are gone, and that of an earlier `stack up --topology-only`. */
int tokens_revoke_leftovers(const struct layout *layout, struct error *error);

/* Has the governor take whatever comes from that address for the container's own. */
int tokens_link(const struct layout *layout, const char *container, const char *address,
                struct error *error);
