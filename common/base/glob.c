#include "common/base/glob.h"

/* Taking each piece at its first occurrence is never wrong, so nothing is tried twice. */
bool glob_matches(struct slice glob, struct slice text)
{
    struct slice piece;

    if (!slice_cut(glob, '*', &piece, &glob))
        return slice_equal(piece, text);
    if (text.len == 0 || !slice_starts_with(text, piece))
        return false;
    text = slice_skip(text, piece.len);
    while (slice_cut(glob, '*', &piece, &glob)) {
        const char *found = memmem(text.ptr, text.len, piece.ptr, piece.len);

        if (!found)
            return false;
        text = slice_skip(text, found - text.ptr + piece.len);
    }
    return slice_ends_with(text, piece);
}

/* What is left of a path. */
struct segments {
    struct slice rest;
    bool any;
};

static struct slice take_segment(struct segments *segments)
{
    struct slice segment;

    segments->any = slice_cut(segments->rest, '/', &segment, &segments->rest);
    return segment;
}

bool glob_matches_path(struct slice glob, struct slice path)
{
    struct segments wanted = {glob, true}, given = {path, true};
    struct segments after_stars = {0}, given_then = {0};

    while (wanted.any || given.any) {
        bool has_both = wanted.any && given.any;
        struct slice piece = take_segment(&wanted);

        if (slice_equal(piece, SLICE("**"))) {
            after_stars = wanted;
            given_then = given;
        } else if (!has_both || !glob_matches(piece, take_segment(&given))) {
            if (!given_then.any)
                return false;
            take_segment(&given_then); /* The last "**" takes one more. */
            wanted = after_stars;
            given = given_then;
        }
    }
    return true;
}
