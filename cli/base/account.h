/* Who the sandboxed command is. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/error.h"

struct user_account {
    uid_t uid;
    gid_t gid;
    char *name;
    char *home;         /* Inside the sandbox. */
    char *spelled_home; /* On the host, perhaps through links. NULL if the user has none. */
};

/* `wanted` is a name or a number. NULL stands for this process's user; in root's case for the user
 * who called sudo, else nobody. The service decides who may run as whom. */
int account_choose(const char *wanted, struct user_account *account, struct error *error);

/* In root, takes on the account's groups, which account_may() needs. */
int account_join_groups(const struct user_account *account, struct error *error);

/* In root, opens files with this account's rights until it is called with NULL. */
void account_lend_rights(const struct user_account *account);

/* access(2) on the file itself as this account, whatever the folders above it allow. */
bool account_may(const struct user_account *account, int fd, int mode);
bool account_may_path(const struct user_account *account, const char *path, int mode);

/* In root, becomes the account for good. */
int account_become(const struct user_account *account, struct error *error);

void account_release(struct user_account *account);

static inline void auto_account_release(struct user_account *account)
{
    account_release(account);
}
