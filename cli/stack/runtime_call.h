/* The command line of an OCI runtime: RUNTIME [GLOBAL FLAGS] VERB [FLAGS] ID */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

enum runtime_verb { VERB_OTHER, VERB_CREATE, VERB_START, VERB_DELETE, VERB_CREATE_AND_START };

/* Points into `argv`. With VERB_OTHER, only the global flags are read. */
struct runtime_call {
    char *const *argv;
    size_t verb_index;
    enum runtime_verb verb;
    const char *id, *bundle;
    const char *log; /* May be NULL. */
    bool systemd_cgroup;
};

int runtime_call_parse(char *const *argv, struct runtime_call *call, struct error *error);

bool runtime_is_gvisor(const struct runtime_call *call);

/* The same runtime's `state` for the same container. Free only the array. */
const char **runtime_call_for_state(const struct runtime_call *call);
