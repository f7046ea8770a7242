/* Builds the sandbox's file system. */
#pragma once

#include "cli/run/view.h"

#define SANDBOX_HOSTNAME "sandbox"
#define SANDBOX_TOKEN_FILE "/run/runtime-token"

struct furnishing {
    const struct view *view;
    const struct account *account;
    const char *hosts; /* The text of /etc/hosts. */
    const char *token;
    int devpts; /* From mounts_new_devpts(). */
};

/* A detached file system of terminals that shares none with the host. */
int mounts_new_devpts(struct error *error);

/* As root, in new mount, PID and network namespaces. Ends in the working folder. */
int mounts_enter(const struct furnishing *furnishing, struct error *error);
