/* From the log's refusals to the rules that would lift them. The governor is asked about each one
 * again, so what has been allowed since, or is denied on purpose, is not proposed. */
#pragma once

#include "cli/base/command.h"
#include "common/config/config.h"

/* Appends a proposal for each refusal, of the operator that --operator names or of all. */
int survey_refusals(struct invocation *call, const struct config *config, uint64_t since,
                    json_t *proposals);
