/* What has happened since the governor started, for the metrics. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/text.h"
#include "common/wire/frame.h"

#define DURATION_BOUND_COUNT 12
extern const uint64_t duration_bounds[DURATION_BOUND_COUNT];

struct tokens_used {
    char *operator_name, *provider; /* Both are names from the configuration. */
    struct token_counts counts;
};

struct counters {
    uint64_t requests[PATH_CONNECT + 1][VERDICT_SYNTHETIC + 1];
    uint64_t refusals[REFUSAL_COUNT]; /* The governor's, and the gateway's after a verdict. */

    /* Of region and provider calls, each under the first bound that holds it, or in the last. */
    uint64_t durations[DURATION_BOUND_COUNT + 1], duration_sum;

    uint64_t bpf_drops, nft_drops, repairs;
    struct hashmap tokens_used; /* Of struct tokens_used. */
};

extern struct counters counters;

void counters_add_duration(uint64_t duration);
struct tokens_used *counters_tokens_of(const char *operator_name, struct slice provider);

/* One of the agent's `kernel.*` events. Any other is ignored. */
void counters_add_event(json_t *event);
