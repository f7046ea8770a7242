/* The keys of the objects that are open, as hashes, to tell when one repeats. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

#include "common/base/slice.h"

#define KEY_SET_MAX 16384

/* Zeroed, it is empty. */
struct key_set {
    uint64_t *added; /* In order, with 0 where an object starts. */
    uint64_t *slots; /* Twice as many. */
    uint32_t count, capacity;
};

/* A key's hash starts from its object's depth. The seed is secret: the runtime chooses the keys. */
uint64_t key_hash_start(unsigned depth);
uint64_t key_hash_extend(uint64_t hash, struct slice bytes);

/* Each gives 0 or -E2BIG. A key that the innermost object has already is -EEXIST. */
int key_set_open(struct key_set *set);
int key_set_add(struct key_set *set, uint64_t hash);

void key_set_close(struct key_set *set);
void key_set_release(struct key_set *set);
