/* The last steps before the command starts. None can be undone. */
#pragma once

#include "cli/run/account.h"

/* Whether confine() closes every UNIX socket that was made outside, wherever its file lies. */
bool confine_closes_sockets(void);

/* Becomes the account, with no groups, capabilities or way to gain them, under Landlock and
 * seccomp. */
int confine(const struct account *account, struct error *error);
