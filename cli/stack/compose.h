/* Runs Docker Compose on the stack's files. Their variables are set in this process's environment.
 * They hold paths and addresses, never a key. */
#pragma once

#include "cli/stack/stack.h"

int compose_set_variables(const struct stack *stack, struct error *error);

/* `args` is NULL-ended. Gives Compose's exit status, or a negative errno. */
int compose_run(const struct stack *stack, const char *const *args, struct error *error);
