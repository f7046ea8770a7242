/* A map from bytes to pointers. Its hash is keyed, since the runtime chooses some of the keys.
 * Zeroed, it is empty. It copies keys and does not own values. */
#pragma once

#include <stdint.h>

#include "common/base/slice.h"

struct hashmap {
    struct hashmap_entry **buckets;
    size_t bucket_count, count;
};

struct hashmap_entry {
    struct hashmap_entry *next;
    uint64_t hash;
    void *value;
    size_t key_len;
    char key[]; /* With a NUL behind it. */
};

/* A number or a pointer as a key. */
#define HASHMAP_KEY(variable) ((struct slice){(const char *)&(variable), sizeof(variable)})

void *hashmap_get(const struct hashmap *map, struct slice key);

/* Each gives the value that the key had, or NULL. */
void *hashmap_put(struct hashmap *map, struct slice key, void *value);
void *hashmap_remove(struct hashmap *map, struct slice key);

/* Empties the map, passing each value to `release` unless that is NULL. */
void hashmap_clear(struct hashmap *map, void (*release)(void *));

/* Start with a zeroed walk. The entry just given may be removed; nothing may be added. */
struct hashmap_walk {
    size_t bucket;
    struct hashmap_entry *next;
};
struct hashmap_entry *hashmap_next(const struct hashmap *map, struct hashmap_walk *walk);
