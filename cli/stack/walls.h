/* What the stack asks of the host's agent. Each call returns once the wall is up and proven. */
#pragma once

#include "common/config/config.h"

int walls_close_bridges(const struct layout *layout, const struct stack_config *stack,
                        struct error *error);

/* Pins the parent cgroup and the veths of a container that is created but not yet started. */
int walls_pin_container(const struct layout *layout, const struct stack_config *stack, pid_t pid,
                        struct error *error);
