/* Other programs that `tower` starts. */
#pragma once

#include "common/buffer.h"

/* The path of one of Tower's programs: they are installed side by side. */
char *process_sibling(const char *program);

/* Runs a program found on PATH, and waits. Its standard output goes to `out`, or to ours if that
 * is NULL. Gives its exit status, 128 + a signal's number, or a negative errno. */
int process_run(const char *const *argv, struct buffer *out);
