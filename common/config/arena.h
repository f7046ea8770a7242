/* Many small allocations that are freed together. NULL is an empty arena. */
#pragma once

#include <stddef.h>

struct arena;

__attribute__((returns_nonnull)) void *arena_alloc(struct arena **arena, size_t size); /* Zeroed. */
void arena_free(struct arena *arena);
