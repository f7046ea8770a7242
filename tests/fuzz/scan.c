/* The scanner that this processor gets finds what the portable one finds. */
#include "gateway/json/scan.h"

#include "tests/fuzz/property.h"

static void seed(seed_sink add)
{
    add(SLICE(
        "sk-c2s\xff\x80\x7f: a \"text\" with \\ and \t and \xc3\xa9, which is longer than two "
        "blocks, so that each lane of both scanners is met; then a key, sk-1, and c2s too."));
}

static bool check(struct slice input)
{
    if (input.len < SCAN_BLOCK)
        return false;

    const struct slice texts[] = {input, slice_skip(input, 3), slice_skip(input, 6)};

    for (struct slice rest = input; rest.len; rest = slice_skip(rest, 1)) {
        for (int strict = 0; strict < 2 && rest.len >= SCAN_BLOCK; strict++)
            REQUIRE(scanner->string_stops(rest.ptr, strict) ==
                    portable_scanner.string_stops(rest.ptr, strict));
        REQUIRE(scanner->to_anchor(rest, texts, ARRAY_LEN(texts)) ==
                portable_scanner.to_anchor(rest, texts, ARRAY_LEN(texts)));
    }
    return true;
}

const struct property scan_property = {seed, check};
