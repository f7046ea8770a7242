/* Each start of a container gets a runtime token, which ends with it. Only its id is kept. */
#pragma once

#include "cli/stack/handover.h"
#include "cli/stack/stack.h"

/* Stages the token, and a shell file with the variables of `tower env`, for `uid`. */
int tokens_issue(const struct stack *stack, const char *container, uid_t uid,
                 struct handover *handover, const char **token_file, const char **env_file,
                 struct error *error);

/* If the governor is away, the id stays on record for a later call. */
void tokens_revoke(const struct layout *layout, const char *container);
void tokens_revoke_all(const struct layout *layout);
