/* Rules that `tower suggest` proposes. A proposal is a JSON object:
 *
 *   {"profile": "coding", "section": "connect", "rule": {"host": "a.test", "port": [443], ...}}
 *
 * `rule` has the keys of tower.yaml. With a "caveat", the proposal is for a person to weigh, and is
 * printed as a comment. One with a caveat and no rule is only a note. */
#pragma once

#include "common/config/config.h"

/* Takes over `rule`, which may be NULL, and limits it to the operator's environment. */
json_t *proposal_new(const struct operator_config *who, const char *section, json_t *rule,
                     const char *caveat);

/* Merges proposals wherever the result allows no more than its parts did, and leaves out the keys
 * that change nothing. */
void proposals_condense(json_t *proposals, const struct config *config);

/* As the `profiles` section of tower.yaml. */
void proposals_to_yaml(const json_t *proposals, const struct config *config, struct buffer *out);
