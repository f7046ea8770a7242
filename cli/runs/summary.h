/* What a run did and what was kept from it, each finding with the step that would change it. */
#pragma once

#include <stdio.h>

#include "common/config/config.h"

struct summary_context {
    const struct layout *layout;
    const struct operator_config *who; /* NULL if it has left the configuration. */
    const char *sandbox;
    const struct config *config;
};

/* The closing summary. `report` is the result of `run.end`, with what only the run's own processes
 * know: `notes_left_out`, `kept_elsewhere` and `unasked`. With no findings it prints nothing,
 * except one line of facts to a terminal. */
void summary_print(FILE *stream, const json_t *report, const struct summary_context *context);

/* Only the findings, and all of them, for `tower show`. */
void summary_print_findings(FILE *stream, const json_t *report,
                            const struct summary_context *context);
