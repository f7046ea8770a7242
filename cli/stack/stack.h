/* The stack of one instance: its configuration, and what it keeps under the state folder.
 *
 *   stack/running.json   how it was brought up; absent while it is down
 *   stack/keys/          the keys between its services
 *   stack/tokens/        the id of each container's runtime token
 *   stack/postgres/      the database
 *   stack/images/        what `tower stack build` fetched from Debian */
#pragma once

#include "common/config/config.h"

struct stack {
    const struct layout *layout;
    struct config *config;
    struct stack_config settings; /* With the network that it runs on, if it is up. */
    bool is_up, topology_only;
};

/* With the configuration in force. */
int stack_open(struct stack *stack, const struct layout *layout, struct error *error);

/* With tower.yaml as it is now. Refuses a change that a running stack cannot follow. */
int stack_open_to_start(struct stack *stack, const struct layout *layout, bool topology_only,
                        struct error *error);

int stack_mark_up(struct stack *stack, struct error *error);
void stack_mark_down(struct stack *stack);

char *stack_path(const struct layout *layout, const char *name);

/* A file that is installed with the program, such as "compose.yaml". */
char *stack_shared_path(const char *name);

static inline void auto_stack_release(struct stack *stack)
{
    config_free(stack->config);
}
