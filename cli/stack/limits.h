/* Gives a pinned container the limits that `tower run` gives a run of the stack's operator. */
#pragma once

#include "cli/stack/stack.h"

/* Edits its config.json. A limit that Docker was given for the container stays as it is. */
int limits_write(const struct stack *stack, bool is_gvisor, json_t *spec, struct error *error);

/* Says which of the limits that the profile names cannot be applied. */
void limits_warn(const struct stack *stack);
