/* The scanner that this processor gets finds what the portable one finds, and both pass over only
 * what a reading byte by byte allows. */
#include "gateway/json/scan.h"

#include "tests/fuzz/property.h"

static void seed(seed_sink add)
{
    add(SLICE(
        "sk-c2s\xff\x80\x7f: a \"text\" with \\ and \t and \xc3\xa9, which is longer than two "
        "blocks, so that each lane of both scanners is met; then a key, sk-1, and c2s too."));
    add(SLICE(
        "runs \\\\\\\" of \\\\\\\\ backslashes\\n\\t, \\\\n odd and even, which go on "
        "across \\\" the end of a block \\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\ and into the "
        "next, until \\u0041 stops them, or \\\\\" does, some way before the input ends."));
}

static size_t decoded_len(struct slice text, bool strict)
{
    size_t len = 0;

    for (size_t at = 0; at < text.len; at++, len++) {
        uint8_t byte = text.ptr[at];

        REQUIRE(byte != '"' && (!strict || (byte >= ' ' && byte < 0x80)));
        if (byte == '\\')
            REQUIRE(++at < text.len && memchr("\"\\ntr", text.ptr[at], 5));
    }
    return len;
}

static void check_text(struct slice input, bool strict)
{
    struct slice rest = input, portable_rest = input;
    size_t len = scanner->pass_text(&rest, strict);

    REQUIRE(portable_scanner.pass_text(&portable_rest, strict) == len);
    REQUIRE(portable_rest.len == rest.len);
    REQUIRE(decoded_len(slice_head(input, input.len - rest.len), strict) == len);
}

static bool check(struct slice input)
{
    if (input.len < SCAN_BLOCK)
        return false;

    const struct slice texts[] = {input, slice_skip(input, 3), slice_skip(input, 6)};

    input = slice_head(input, 8 * (size_t)SCAN_BLOCK);
    for (struct slice rest = input; rest.len; rest = slice_skip(rest, 1)) {
        check_text(rest, false);
        check_text(rest, true);
        REQUIRE(scanner->to_anchor(rest, texts, ARRAY_LEN(texts)) ==
                portable_scanner.to_anchor(rest, texts, ARRAY_LEN(texts)));
    }
    return true;
}

const struct property scan_property = {seed, check};
