/* In an index that passes, no path leaves the work tree. The check ends a name at its first zero;
 * here it is as long as its entry says, which is how git reads it. */
#include "guard/git/index.h"
#include "common/base/cursor.h"
#include "common/base/memory.h"
#include "tests/fuzz/property.h"

#define HASH 20
#define BEFORE_FLAGS (40 + HASH)
#define LONG_NAME 0xfff

static bool check(struct slice input)
{
    struct cursor cursor = cursor_of(slice_skip(input, 4));
    uint64_t version = cursor_uint(&cursor, 4), count = cursor_uint(&cursor, 4);

    if (index_check(input, HASH) < 0)
        return false;
    while (version < 4 && count--) {
        size_t before = cursor.rest.len;

        cursor_take(&cursor, BEFORE_FLAGS);

        uint64_t flags = cursor_uint(&cursor, 2), len = flags & LONG_NAME;
        cursor_take(&cursor, flags & 0x4000 ? 2 : 0);
        if (len == LONG_NAME)
            len = strnlen(cursor.rest.ptr, cursor.rest.len);

        struct slice name = cursor_take(&cursor, len);
        AUTO(free) char *path = xasprintf("/%.*s/", SLICE_ARG(name));
        cursor_take(&cursor, 8 - (before - cursor.rest.len) % 8);
        REQUIRE(!cursor.failed && !slice_starts_with(name, SLICE("/")));
        REQUIRE(!strstr(path, "/../") && !strcasestr(path, "/.git/"));
    }
    return true;
}

static void append_filler(struct buffer *text, size_t count)
{
    while (count--)
        buffer_append_uint(text, 0, 1);
}

static void seed(seed_sink add)
{
    static const char *const names[] = {".a/x", ".gix/hooks/y", "b/.../z"};

    for (unsigned version = 2; version <= 4; version++) {
        AUTO(buffer_release) struct buffer text = {0};

        buffer_append(&text, SLICE("DIRC"));
        buffer_append_uint(&text, version, 4);
        buffer_append_uint(&text, ARRAY_LEN(names), 4);
        for (size_t i = 0; i < ARRAY_LEN(names); i++) {
            size_t len = strlen(names[i]);

            append_filler(&text, BEFORE_FLAGS);
            buffer_append_uint(&text, len, 2);
            if (version == 4)
                buffer_append_uint(&text, i ? strlen(names[i - 1]) : 0, 1);
            buffer_append(&text, slice_of(names[i]));
            append_filler(&text, version == 4 ? 1 : 8 - (BEFORE_FLAGS + 2 + len) % 8);
        }
        append_filler(&text, HASH);
        add(buffer_slice(&text));
    }
}

const struct property index_property = {seed, check};
