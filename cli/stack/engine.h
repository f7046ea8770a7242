/* What the stack needs of the Docker engine: Tower's runtimes, and its images. */
#pragma once

#include "cli/stack/stack.h"

int engine_check(const struct stack *stack, struct error *error);
