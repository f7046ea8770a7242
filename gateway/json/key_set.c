#include "gateway/json/key_set.h"

#include <sys/random.h>

#include "common/base/memory.h"

#define OBJECT_START 0
#define ODD_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
    if (getrandom(&seed, sizeof(seed), 0) != sizeof(seed))
        abort();
}

uint64_t key_hash_start(unsigned depth)
{
    return seed + depth * ODD_MULTIPLIER;
}

uint64_t key_hash_extend(uint64_t hash, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        hash = (hash ^ (uint8_t)bytes.ptr[i]) * ODD_MULTIPLIER;
        hash ^= hash >> 32;
    }
    return hash;
}

/* The slot that has the hash, or the empty one that would. */
static uint64_t *slot_of(const struct key_set *set, uint64_t hash)
{
    size_t mask = 2 * (size_t)set->capacity - 1, at = hash >> 1 & mask;

    while (set->slots[at] && set->slots[at] != hash)
        at = (at + 1) & mask;
    return &set->slots[at];
}

static int make_room(struct key_set *set)
{
    if (set->count < set->capacity)
        return 0;
    if (set->capacity == KEY_SET_MAX)
        return -E2BIG;
    set->capacity = set->capacity ? 4 * set->capacity : 64;
    set->added = xreallocarray(set->added, set->capacity, sizeof(*set->added));
    free(set->slots);
    set->slots = xcalloc(2 * (size_t)set->capacity, sizeof(*set->slots));
    for (size_t i = 0; i < set->count; i++)
        *slot_of(set, set->added[i]) = set->added[i];
    return 0;
}

int key_set_open(struct key_set *set)
{
    if (make_room(set) < 0)
        return -E2BIG;
    set->added[set->count++] = OBJECT_START;
    return 0;
}

int key_set_add(struct key_set *set, uint64_t hash)
{
    if (make_room(set) < 0)
        return -E2BIG;

    uint64_t *slot = slot_of(set, hash |= 1);

    if (*slot)
        return -EEXIST;
    *slot = set->added[set->count++] = hash;
    return 0;
}

/* The newest go first, so no search for an older one passes through an emptied slot. */
void key_set_close(struct key_set *set)
{
    while (set->added[--set->count] != OBJECT_START)
        *slot_of(set, set->added[set->count]) = 0;
}

void key_set_release(struct key_set *set)
{
    free(set->added);
    free(set->slots);
    *set = (struct key_set){0};
}
