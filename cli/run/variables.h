/* The sandbox's environment: nothing of the caller's but what is named here or by --env. */
#pragma once

#include "cli/base/environment.h"
#include "cli/view/view.h"

/* Who and where the command is, the terminal and the language. */
void variables_add_basics(struct environment *environment, const struct view *view,
                          const struct user_account *account);

/* The part of those that `tower exec` brings along. */
void variables_add_terminal(struct environment *environment);

/* Takes "NAME=VALUE", or "NAME" for the caller's value. `reserved` holds Tower's own variables. */
int variables_add_asked(struct environment *environment, const char *asked,
                        const struct environment *reserved, struct error *error);
