/* The step that would lift a refusal or a limit. Each appends nothing if it knows of none. */
#pragma once

#include "cli/runs/summary.h"

void remedy_for_refusal(struct buffer *out, const struct summary_context *context,
                        const json_t *refusal);
void remedy_for_drop(struct buffer *out, const struct summary_context *context, const json_t *drop);
void remedy_for_limit(struct buffer *out, const struct summary_context *context,
                      const char *setting);
