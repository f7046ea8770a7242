/* The one bounds-checked reader. A read past the end gives zeros and sets `failed`, which stays
 * set, so a parser reads all its fields and checks once. Integers are big-endian. */
#pragma once

#include <stdint.h>

#include "common/base/slice.h"

struct cursor {
    struct slice rest;
    bool failed;
};

static inline struct cursor cursor_of(struct slice bytes)
{
    return (struct cursor){.rest = bytes};
}

static inline struct slice cursor_take(struct cursor *cursor, size_t len)
{
    struct slice taken = slice_head(cursor->rest, len);

    if (cursor->failed || taken.len < len) {
        cursor->failed = true;
        return SLICE("");
    }
    cursor->rest = slice_skip(cursor->rest, len);
    return taken;
}

static inline uint64_t cursor_uint(struct cursor *cursor, size_t width)
{
    struct slice bytes = cursor_take(cursor, width);
    uint64_t value = 0;

    for (size_t i = 0; i < bytes.len; i++)
        value = value << 8 | (uint8_t)bytes.ptr[i];
    return value;
}

/* Bytes behind a length that is `width` bytes wide. */
static inline struct slice cursor_sized(struct cursor *cursor, size_t width)
{
    return cursor_take(cursor, cursor_uint(cursor, width));
}

/* Steps over `expected` if it comes next. Its absence is no failure. */
static inline bool cursor_accept(struct cursor *cursor, struct slice expected)
{
    if (cursor->failed || !slice_starts_with(cursor->rest, expected))
        return false;
    cursor_take(cursor, expected.len);
    return true;
}

/* The longest run, possibly empty, of bytes that satisfy `belongs`. */
static inline struct slice cursor_span(struct cursor *cursor, bool (*belongs)(uint8_t))
{
    size_t len = 0;

    while (len < cursor->rest.len && belongs((uint8_t)cursor->rest.ptr[len]))
        len++;
    return cursor_take(cursor, len);
}

/* Every read succeeded and nothing is left. */
static inline bool cursor_finished(const struct cursor *cursor)
{
    return !cursor->failed && cursor->rest.len == 0;
}
