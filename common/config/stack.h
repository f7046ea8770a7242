/* The `stack` section: Tower as a set of containers. docs/compose.md is the reference. */
#pragma once

#include "common/config/reader.h"

enum stack_runtime { STACK_RUNC, STACK_RUNSC };

struct stack_config {
    const char *image; /* The agent's. */
    const char *operator_name;
    const char *override; /* A compose file of the user's; may be NULL. */
    enum stack_runtime runtime;
    uint32_t network; /* The first address of a /22, in host order. */
    uint16_t panel_port;
};

void stack_config_defaults(struct stack_config *stack);
int read_stack(struct reader *reader, yaml_node_t *node, void *target);
