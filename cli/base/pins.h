/* Pins and sandboxes, as `tower status` shows them. */
#pragma once

#include "common/state/pin_file.h"

/* The stored pins, for when the agent is down. Their state is "unwatched". */
json_t *pins_stored(const struct layout *layout);

/* A table of each list that is not empty, with an empty line before it. */
void pins_print(json_t *pins, json_t *sandboxes);
