/* Searches through many bytes at once: with AVX2 where the processor has it, and else in portable
 * C. The property `scan` holds the two equal. */
#pragma once

#include <stdint.h>

#include "common/base/slice.h"

#define SCAN_BLOCK 64
#define SCAN_ANCHOR_LEN 3

struct scanner {
    /* Within a JSON string, takes off plain bytes and the common escapes, and gives how long they
     * are when decoded. It leaves anything else, and a last piece of under SCAN_BLOCK bytes. With
     * `strict`, only printable ASCII is plain. */
    size_t (*pass_text)(struct slice *input, bool strict);

    /* The first offset at which one of the texts' first SCAN_ANCHOR_LEN bytes stand. Else the
     * offset, near the end, at which it gave up. */
    size_t (*to_anchor)(struct slice bytes, const struct slice *texts, size_t count);
};

extern const struct scanner portable_scanner;

/* The fastest that runs here. */
extern const struct scanner *scanner;
