#include "tests/fuzz/property.h"

#include <glob.h>
#include <stdio.h>
#include <zlib.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/files/file.h"

bool cut_everywhere;
static struct slice current_input;

void property_broken(const char *condition, const char *file, int line)
{
    AUTO(buffer_release) struct buffer shown = {0};

    text_escape(&shown, current_input);
    fprintf(stderr, "%s:%d: broken: %s\nby: %s\n", file, line, condition, buffer_string(&shown));
    abort();
}

bool property_check(const struct property *property, struct slice input)
{
    AUTO(free) char *copy = xmalloc(input.len + 1);

    memcpy(copy + 1, input.ptr, input.len);
    current_input = (struct slice){copy + 1, input.len};
    return property->check(current_input);
}

bool cutting_next(struct cutting *cutting, struct slice input)
{
    static const size_t steps[] = {1, 7};
    size_t turn = cutting->turn++, cuts = cut_everywhere ? input.len : input.len > 0;

    if (turn < cuts) {
        cutting->first = cut_everywhere
                             ? turn + 1
                             : 1 + crc32(0, (const Bytef *)input.ptr, input.len) % input.len;
        cutting->step = SIZE_MAX;
    } else if (turn - cuts < ARRAY_LEN(steps)) {
        cutting->first = cutting->step = steps[turn - cuts];
    }
    return turn < cuts + ARRAY_LEN(steps);
}

struct slice cutting_take(const struct cutting *cutting, struct slice input, struct slice *rest)
{
    struct slice piece = slice_head(*rest, rest->len == input.len ? cutting->first : cutting->step);

    *rest = slice_skip(*rest, piece.len);
    return piece;
}

void seed_from_recordings(seed_sink add, const char *pattern)
{
    AUTO(free) char *paths = xasprintf("tests/data/wire/%s", pattern);
    glob_t found;

    REQUIRE(glob(paths, 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO(buffer_release) struct buffer text = {0}, decoded = {0};
        struct slice line, rest;

        REQUIRE(file_read(found.gl_pathv[i], 1 << 20, &text) == 0);
        if (slice_ends_with(slice_of(pattern), SLICE(".hex"))) {
            slice_cut(buffer_slice(&text), '\n', &line, &rest);
            REQUIRE(hex_decode(&decoded, line) == 0);
        }
        add(buffer_slice(buffer_len(&decoded) ? &decoded : &text));
    }
    globfree(&found);
}
