/* Searches through many bytes at once: with AVX2 where the processor has it, and else in portable
 * C. The property `scan` holds the two equal. */
#pragma once

#include <stdint.h>

#include "common/slice.h"

#define SCAN_BLOCK 64
#define SCAN_ANCHOR_LEN 3

struct scanner {
    /* A bit for each of a block's bytes that does not stand for itself in a JSON string. Without
     * `strict`, those are only the quote and the backslash. */
    uint64_t (*string_stops)(const char block[SCAN_BLOCK], bool strict);

    /* The first offset at which one of the texts' first SCAN_ANCHOR_LEN bytes stand. Else the
     * offset, near the end, at which it gave up. */
    size_t (*to_anchor)(struct slice bytes, const struct slice *texts, size_t count);
};

extern const struct scanner portable_scanner;

/* The fastest that runs here. */
extern const struct scanner *scanner;
