#include "common/config/arena.h"

#include <stdalign.h>

#include "common/base/memory.h"

#define BLOCK_SIZE 8192

struct arena {
    struct arena *older;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

void *arena_alloc(struct arena **arena, size_t size)
{
    struct arena *block = *arena;

    size = (size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    if (!block || block->size - block->used < size) {
        size_t block_size = size > BLOCK_SIZE ? size : BLOCK_SIZE;

        block = xcalloc(1, sizeof(*block) + block_size);
        block->size = block_size;
        block->older = *arena;
        *arena = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

void arena_free(struct arena *arena)
{
    while (arena) {
        struct arena *older = arena->older;

        free(arena);
        arena = older;
    }
}
