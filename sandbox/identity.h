/* Who a process of a run is. */
#pragma once

#include <jansson.h>
#include <sys/capability.h>

#include "common/base/error.h"
#include "common/host/caller.h"

#define NO_CAPABILITY (-1)

struct user_identity {
    uid_t uid;
    gid_t *groups; /* The primary one comes first. */
    size_t group_count;
};

/* The caller as the kernel names them; for root, the user `wanted` as the user database has them.
 * Groups that give power are left out. Root and Tower's own users are refused. */
int identity_choose(const struct caller *caller, const json_t *wanted,
                    struct user_identity *identity, struct error *error);

/* [{"gid", "name"}], with no name for a group that has none. */
json_t *identity_groups(const struct user_identity *identity);

/* The user's name, or else the number. The caller frees it. */
char *identity_name(uid_t uid);

/* For good: nothing but `kept` is left or can be gained, and the user cannot trace the process.
 * Each gives -1 and sets errno on failure. */
int identity_become(const struct user_identity *identity, cap_value_t kept);
int identity_keep_only(cap_value_t kept);
