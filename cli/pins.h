/* Pins and sandboxes, as `tower status` shows them. */
#pragma once

#include "common/layout.h"
#include "common/text.h"

/* The stored pins, for when the agent is down. Their state is "unwatched". */
json_t *pins_stored(const struct layout *layout);

/* A table of each list that is not empty, with an empty line before it. */
void pins_print(json_t *pins, json_t *sandboxes);

/* The cgroup's folder, or the name of the interface or bridge. */
const char *pin_target(const json_t *pin);

/* What it allows: "127.0.0.1:8470, its own loopback", or "nothing". */
void pin_describe_allowed(struct buffer *out, const json_t *pin);
