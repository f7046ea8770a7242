/* What the stack needs of the Docker engine: Tower's runtimes, and its images. */
#pragma once

#include "cli/stack/stack.h"

int engine_check(const struct stack *stack, struct error *error);

/* The id of the agent's container, if it is running. */
int engine_find_agent(char **container, struct error *error);

/* An error, after printing its last lines, if one of the stack's services has exited. */
int engine_check_services(struct error *error);
