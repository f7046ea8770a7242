/* Who the sandboxed command is. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

struct account {
    uid_t uid;
    gid_t gid;
    char *name, *group;
    char *home; /* Inside the sandbox. */
};

/* `wanted` is a name or a number; NULL stands for the user who called sudo, else nobody.
 * Root and Tower's own users are refused. */
int account_choose(const char *wanted, struct account *account, struct error *error);

/* access(2) on the file itself as this account, whatever the folders above it allow. The caller
 * is root and has no supplementary groups. */
bool account_may(const struct account *account, const char *path, int mode);

void account_release(struct account *account);
