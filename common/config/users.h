/* `admins` and an operator's `users`: the people who need no sudo.
 *
 * Names become ids when tower.yaml is read, and are applied with it, since a confined service
 * cannot reach the user database. Who is in a group is the kernel's word on each caller. */
#pragma once

#include "common/config/reader.h"
#include "common/host/caller.h"

struct user_entry {
    bool is_group;
    bool known; /* Otherwise the host has no such name, and it matches nobody. */
    id_t id;
};

struct user_list {
    struct user_entry *entries;
    size_t count;
};

struct operator_config;

int read_users(struct reader *reader, yaml_node_t *node, void *target);  /* struct user_list */
int read_admins(struct reader *reader, yaml_node_t *node, void *target); /* struct user_list */

bool user_list_has(const struct user_list *list, const struct caller *caller);

/* Root may use every operator, and others those that list them. */
bool operator_serves(const struct operator_config *who, const struct caller *caller);

/* The operator `wanted` if the caller may use it. For NULL, the only one that the caller may use,
 * or else `default`. The error tells a user nothing of other people's operators. */
int config_choose_operator(const struct config *config, const struct caller *caller,
                           const char *wanted, const struct operator_config **who,
                           struct error *error);

/* The name that an admin's uid had when the file was read, or NULL. */
const char *config_admin_name(const struct config *config, uid_t uid);

/* How a stranger gets listed. */
#define HOW_TO_BE_LISTED                                                                           \
    "Root can add your name, or \"@GROUP\", to an operator's `users` in tower.yaml and run "       \
    "`tower reload`. A group that you have just joined counts from your next login."
