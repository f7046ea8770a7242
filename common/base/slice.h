/* A view of bytes that someone else owns. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <strings.h>

struct slice {
    const char *ptr;
    size_t len;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})

#define BYTES_OF(array) ((struct slice){(const char *)(array), sizeof(array)})

/* For "%.*s". */
#define SLICE_ARG(slice) (int)(slice).len, ((slice).len ? (slice).ptr : "")

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, text ? strlen(text) : 0};
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool slice_equal_nocase(struct slice a, struct slice b)
{
    return a.len == b.len && (a.len == 0 || strncasecmp(a.ptr, b.ptr, a.len) == 0);
}

static inline struct slice slice_head(struct slice whole, size_t len)
{
    return (struct slice){whole.ptr, len < whole.len ? len : whole.len};
}

static inline struct slice slice_skip(struct slice whole, size_t len)
{
    if (len > whole.len)
        len = whole.len;
    return len ? (struct slice){whole.ptr + len, whole.len - len} : whole;
}

static inline bool slice_starts_with(struct slice whole, struct slice prefix)
{
    return slice_equal(slice_head(whole, prefix.len), prefix);
}

static inline bool slice_starts_with_nocase(struct slice whole, struct slice prefix)
{
    return slice_equal_nocase(slice_head(whole, prefix.len), prefix);
}

static inline bool slice_ends_with(struct slice whole, struct slice suffix)
{
    return whole.len >= suffix.len &&
           slice_equal(slice_skip(whole, whole.len - suffix.len), suffix);
}

/* Splits at the first `separator`. Without one, `before` is the whole and the result is false. */
static inline bool slice_cut(struct slice whole, char separator, struct slice *before,
                             struct slice *after)
{
    const char *found = whole.len ? memchr(whole.ptr, separator, whole.len) : NULL;
    size_t len = found ? (size_t)(found - whole.ptr) : whole.len;

    *before = slice_head(whole, len);
    *after = slice_skip(whole, len + 1);
    return found != NULL;
}
