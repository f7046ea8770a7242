/* Other programs that `tower` starts. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/host/layout.h"

/* The path of one of Tower's programs: they are installed side by side. */
char *process_sibling(const char *program);

/* Runs a program found on PATH, and waits. Its standard output goes to `out`, or to ours if that
 * is NULL. Gives its exit status, 128 + a signal's number, or a negative errno. */
int process_run(const char *const *argv, struct buffer *out);

/* The same, for a program whose complaints an agent could word: they are dropped. */
int process_filter(const char *const *argv, struct slice input, struct buffer *out);

/* Starts a service's program in the mode that `flag` names, to answer this command alone on the
 * socket `input`. The caller waits for `pid`. */
int process_stand_in(const struct layout *layout, enum service service, const char *flag, int input,
                     pid_t *pid, struct error *error);
