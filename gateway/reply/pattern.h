/* Most events of a stream differ from the last only in their text. A pattern is one such event
 * with its text cut out, so that the next can be weighed without being parsed. */
#pragma once

#include <stdint.h>

#include "common/base/slice.h"

/* Zeroed, it matches nothing. */
struct pattern {
    uint16_t before, after; /* The lengths of the two parts. */
    char bytes[380];
};

/* `text` is what stands between the quotes, within `event`. A long event makes no pattern. */
void pattern_learn(struct pattern *pattern, struct slice event, struct slice text);

/* If `input` starts with such an event, takes it off and gives the length of its text, decoded. */
bool pattern_take(const struct pattern *pattern, struct slice *input, uint64_t *text_len);
