/* A property holds for any bytes at all. `make fuzz` lets libFuzzer look for bytes that break one;
 * tests/unit/gateway/test_properties.c tries seeded mutations, cut at every point. */
#pragma once

#include "common/base/buffer.h"

typedef void (*seed_sink)(struct slice seed);

struct property {
    void (*seed)(seed_sink add);

    /* Aborts if the property is broken. Gives whether the input was one that the code accepts. */
    bool (*check)(struct slice input);
};

extern const struct property head_property, chunks_property, client_hello_property, frame_property,
    redactor_property, gzip_property, websocket_property, meter_property, screen_property,
    index_property, request_property, bodies_property, editors_property, route_property,
    paths_property, sigv4_property, token_reply_property, packets_property, dns_property,
    tidy_property, scan_property;

#define REQUIRE(condition) ((condition) ? (void)0 : property_broken(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void property_broken(const char *condition, const char *file, int line);

/* Runs a check on a copy that ends where its allocation does, and shows the input if it breaks. */
bool property_check(const struct property *property, struct slice input);

/* One way for input to arrive: `first` bytes, then the rest in pieces of `step`. */
struct cutting {
    size_t first, step;
    size_t turn;
};

/* Otherwise only one cut is tried, which the input itself picks. */
extern bool cut_everywhere;

/* From a zeroed cutting: in two at each point, and then in pieces of one and of seven. */
bool cutting_next(struct cutting *cutting, struct slice input);

/* Takes the next piece off `rest`, which started as `input`. */
struct slice cutting_take(const struct cutting *cutting, struct slice input, struct slice *rest);

/* The files that match a pattern under tests/data/wire. Those named .hex are decoded. */
void seed_from_recordings(seed_sink add, const char *pattern);
