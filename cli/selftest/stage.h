/* A throwaway instance on this host's kernel. It lives in network, mount and PID namespaces of its
 * own, with its files in memory, so it leaves nothing behind and meets no real instance. */
#pragma once

#include "cli/base/command.h"
#include "cli/selftest/probe.h"

#define STAGE_SECRET "sk-selftest-7c41d09be2a6"

struct selftest_stage {
    struct selftest_probe production, trial; /* The second is a `sandbox` operator's. */
};

/* Builds the stage in a child process and gives what `play` gives there, as an exit status. */
int stage_run(struct invocation *call, int (*play)(struct invocation *, struct selftest_stage *));

/* Runs `tower` on the stage's instance, from NULL-ended words. `out` may be NULL. */
int stage_tower(struct buffer *out, const char *const *words, struct error *error);
#define STAGE_TOWER(out, error, ...) stage_tower(out, (const char *[]){__VA_ARGS__, NULL}, error)
