/* Tells the data of server-sent events from their framing (WHATWG HTML §9.2.6). An event's data
 * lines join into one value, and an empty line ends it. */
#pragma once

#include <stdint.h>

#include "common/base/slice.h"

enum event_piece { EVENT_FRAMING, EVENT_DATA, EVENT_END };

/* Takes the next piece off `input`, which is not empty. `state` starts at 0. */
enum event_piece events_take(uint8_t *state, struct slice *input, struct slice *piece);
