#include "common/base/hashmap.h"

#include <sys/random.h>

#include "common/base/memory.h"

#define FIRST_BUCKET_COUNT 16

static uint64_t seed[3];

__attribute__((constructor)) static void choose_seed(void)
{
    if (getrandom(seed, sizeof(seed), 0) != sizeof(seed))
        abort();
}

static uint64_t mix(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Both factors of every product are secret, so no input is known to zero one. */
static uint64_t hash_of(struct slice key)
{
    uint64_t hash = mix(seed[0] ^ key.len, seed[1]);

    for (; key.len > 0; key = slice_skip(key, 16)) {
        uint64_t words[2] = {0};

        memcpy(words, key.ptr, slice_head(key, 16).len);
        hash = mix(words[0] ^ seed[1], words[1] ^ hash);
    }
    return mix(hash ^ seed[0], seed[2]);
}

/* The link that points to the key's entry, or the one at the end of its bucket. */
static struct hashmap_entry **find(const struct hashmap *map, struct slice key, uint64_t hash)
{
    struct hashmap_entry **link = &map->buckets[hash & (map->bucket_count - 1)];

    while (*link && !((*link)->hash == hash &&
                      slice_equal(key, (struct slice){(*link)->key, (*link)->key_len})))
        link = &(*link)->next;
    return link;
}

static void grow(struct hashmap *map)
{
    size_t count = map->bucket_count ? 2 * map->bucket_count : FIRST_BUCKET_COUNT;
    struct hashmap_entry **buckets = xcalloc(count, sizeof(*buckets));
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(map, &walk));) {
        entry->next = buckets[entry->hash & (count - 1)];
        buckets[entry->hash & (count - 1)] = entry;
    }
    free(map->buckets);
    map->buckets = buckets;
    map->bucket_count = count;
}

void *hashmap_get(const struct hashmap *map, struct slice key)
{
    struct hashmap_entry *entry = map->count ? *find(map, key, hash_of(key)) : NULL;

    return entry ? entry->value : NULL;
}

void *hashmap_put(struct hashmap *map, struct slice key, void *value)
{
    uint64_t hash = hash_of(key);

    if (map->count >= map->bucket_count)
        grow(map);

    struct hashmap_entry **link = find(map, key, hash);
    if (!*link) {
        *link = xcalloc(1, sizeof(**link) + key.len + 1);
        (*link)->hash = hash;
        (*link)->key_len = key.len;
        if (key.len > 0)
            memcpy((*link)->key, key.ptr, key.len);
        map->count++;
    }

    void *old = (*link)->value;
    (*link)->value = value;
    return old;
}

void *hashmap_remove(struct hashmap *map, struct slice key)
{
    if (map->count == 0)
        return NULL;

    struct hashmap_entry **link = find(map, key, hash_of(key));
    struct hashmap_entry *entry = *link;
    if (!entry)
        return NULL;

    void *value = entry->value;
    *link = entry->next;
    map->count--;
    free(entry);
    return value;
}

void hashmap_clear(struct hashmap *map, void (*release)(void *))
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(map, &walk));) {
        if (release)
            release(entry->value);
        free(entry);
    }
    free(map->buckets);
    *map = (struct hashmap){0};
}

struct hashmap_entry *hashmap_next(const struct hashmap *map, struct hashmap_walk *walk)
{
    while (!walk->next && walk->bucket < map->bucket_count)
        walk->next = map->buckets[walk->bucket++];

    struct hashmap_entry *entry = walk->next;
    if (entry)
        walk->next = entry->next;
    return entry;
}
