/* Picks numbers and booleans out of JSON that streams by, in constant memory. It follows strings
 * and nesting exactly and checks nothing else: it is a reader for known keys, not a validator. */
#pragma once

#include <stdint.h>

#include "common/slice.h"

#define JSON_SCAN_DEPTH 4
#define JSON_SCAN_WORD_MAX 31

/* Keys appear in a path as their index in `keys`, and as these otherwise. */
#define JSON_OTHER_KEY 0xfe
#define JSON_IN_ARRAY 0xff

struct json_listener {
    const struct slice *keys;
    size_t key_count;

    /* A number, true, false or null that lies under a known key, within JSON_SCAN_DEPTH. */
    void (*scalar)(void *context, const uint8_t *path, size_t depth, struct slice text);
};

/* Zeroed, it is at the start of a value. */
struct json_scanner {
    uint32_t depth;
    uint8_t state;
    bool expects_key;
    uint8_t path[JSON_SCAN_DEPTH];
    uint8_t word_len;
    char word[JSON_SCAN_WORD_MAX];
};

void json_scan(struct json_scanner *scanner, struct slice input,
               const struct json_listener *listener, void *context);
