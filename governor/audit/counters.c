#include "governor/audit/counters.h"

#include "common/base/memory.h"

const uint64_t duration_bounds[DURATION_BOUND_COUNT] = {
    MSEC,   5 * MSEC,    25 * MSEC,  100 * MSEC,  250 * MSEC,  500 * MSEC,
    SECOND, 2500 * MSEC, 5 * SECOND, 15 * SECOND, 60 * SECOND, 300 * SECOND,
};

struct counters counters;

void counters_add_duration(uint64_t duration)
{
    size_t bucket = 0;

    while (bucket < DURATION_BOUND_COUNT && duration > duration_bounds[bucket])
        bucket++;
    counters.durations[bucket]++;
    counters.duration_sum += duration;
}

struct tokens_used *counters_tokens_of(const char *operator_name, struct slice provider)
{
    AUTO(free) char *key = xasprintf("%s/%.*s", operator_name, SLICE_ARG(provider));
    struct tokens_used *used = hashmap_get(&counters.tokens_used, slice_of(key));

    if (!used) {
        used = NEW(struct tokens_used);
        used->operator_name = xstrdup(operator_name);
        used->provider = xstrndup(provider.ptr, provider.len);
        hashmap_put(&counters.tokens_used, slice_of(key), used);
    }
    return used;
}

void counters_add_event(json_t *event)
{
    const char *name, *layer = "";
    json_int_t count = 1;
    int repaired = false;

    if (json_unpack(event, "{s:s,s?s,s?I,s?b}", "event", &name, "layer", &layer, "count", &count,
                    "repaired", &repaired) < 0)
        return;
    if (strcmp(name, "kernel.drop") == 0 && count > 0)
        *(strcmp(layer, "nft") == 0 ? &counters.nft_drops : &counters.bpf_drops) += count;
    if (strcmp(name, "kernel.tamper") == 0)
        counters.repairs += repaired;
}
