/* What was refused during a run, each with the step that would allow it. */
#pragma once

#include <stdio.h>

#include "common/config/config.h"

struct summary_context {
    const struct layout *layout;
    const struct operator_config *who;
    const char *sandbox;
};

/* `findings` comes from lease_end(). Prints nothing if nothing was refused. */
void summary_print(FILE *stream, const json_t *findings, const struct summary_context *context);
