/* Says which places of a table (common/config/place.h) each value of a JSON document lies at. */
#pragma once

#include "common/config/place.h"
#include "gateway/json/reader.h"

/* Set `table` and the reader's settings, and zero the rest. */
struct finder {
    const struct place_table *table;
    uint32_t counted_roles; /* A bit for each role whose strings count only by length. */
    uint16_t objects;       /* That are open. */
    uint16_t skipped_depth; /* The reader's depth in an object that is skipped; else 0. */
    struct json_reader reader;

    /* For each open object: its current key, and the object that its document starts with. */
    uint8_t keys[JSON_DEPTH_MAX], roots[JSON_DEPTH_MAX];
    uint8_t key_len;
    char key[PLACE_KEY_MAX];
};

/* A value is found at the token that starts it. null lies at no place, and an array's items lie at
 * the array's. A key is found at the places that end in "*". */
struct finding {
    enum json_token token;
    size_t count;
    const struct json_place *places[2 * PLACES_AT_A_KEY_MAX];
};

/* As json_read(). False for JSON_TOKEN_NONE. */
bool finder_next(struct finder *finder, struct slice *input, struct finding *finding);

/* The last key as it was spelled, cut at PLACE_KEY_MAX. */
static inline struct slice finder_key(const struct finder *finder)
{
    return (struct slice){finder->key, finder->key_len};
}

void finder_restart(struct finder *finder);
