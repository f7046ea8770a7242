/* A visit is one connection to the service, from root or from someone whom the configuration lists.
 * Each has a process of its own, which serves one request and exits. */
#pragma once

#include "common/config/config.h"
#include "common/host/caller.h"
#include "sandbox/call.h"

struct visit {
    const struct layout *layout;
    const struct config *config;
    int guard_program;
    struct caller caller;
    struct call call;
};

void visit_serve(struct visit *visit);
