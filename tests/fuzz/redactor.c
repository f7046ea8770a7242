/* The input is two credentials, a line each, and then a stream. However the stream arrives, the
 * redactor masks what a search at every offset would, and holds back only a possible start. */
#include "gateway/reply/redact.h"
#include "tests/fuzz/property.h"

#define CREDENTIAL_MAX 48

static void mask_plainly(const struct mask *mask, struct slice text, struct buffer *out)
{
    buffer_append(out, text);
    for (size_t i = 0; i < mask->count; i++)
        for (size_t at = 0; at < text.len; at++)
            if (slice_starts_with(slice_skip(text, at), mask->forms[i]))
                memset(out->data + at, REDACT_BYTE, mask->forms[i].len);
}

static bool could_grow_into_a_form(const struct mask *mask, struct slice end)
{
    for (size_t i = 0; i < mask->count; i++)
        if (end.len < mask->forms[i].len &&
            slice_starts_with(mask->forms[i], slice_head(end, REDACT_ANCHOR_LEN)))
            return true;
    return end.len == 0;
}

static void check_streamed(const struct mask *mask, struct slice text,
                           const struct cutting *cutting, struct slice expected)
{
    AUTO(buffer_release) struct buffer out = {0};
    struct redactor redactor = {mask};

    for (struct slice rest = text; rest.len;) {
        redactor_feed(&redactor, cutting_take(cutting, text, &rest), &out);

        struct slice fed = slice_head(text, text.len - rest.len);
        REQUIRE(could_grow_into_a_form(mask, slice_skip(fed, buffer_len(&out))));
        REQUIRE(buffer_len(&out) == fed.len || fed.ptr[fed.len - 1] != '\n');
    }
    redactor_finish(&redactor, &out);
    REQUIRE(slice_equal(buffer_slice(&out), expected));
}

static bool check(struct slice input)
{
    AUTO(buffer_release) struct buffer expected = {0}, whole = {0};
    struct slice credentials[2], text = input;

    for (size_t i = 0; i < ARRAY_LEN(credentials); i++) {
        slice_cut(text, '\n', &credentials[i], &text);
        credentials[i] = slice_head(credentials[i], CREDENTIAL_MAX);
    }

    AUTO(mask_unref) struct mask *mask = mask_new(credentials, ARRAY_LEN(credentials));
    mask_plainly(mask, text, &expected);
    for (size_t i = 0; i < ARRAY_LEN(credentials); i++)
        if (text.len && credentials[i].len &&
            !memchr(credentials[i].ptr, REDACT_BYTE, credentials[i].len))
            REQUIRE(!memmem(expected.data, text.len, credentials[i].ptr, credentials[i].len));

    buffer_append(&whole, text);
    mask_apply(mask, whole.data, text.len);
    REQUIRE(slice_equal(buffer_slice(&whole), buffer_slice(&expected)));
    for (struct cutting cutting = {0}; cutting_next(&cutting, text);)
        check_streamed(mask, text, &cutting, buffer_slice(&expected));
    return !slice_equal(text, buffer_slice(&expected));
}

static void seed(seed_sink add)
{
    add(SLICE("sk-0123456789\n\nsk-01 sk-0123456789, Basic dTpzay0wMTIzNDU2Nzg5 sk-012"));
    add(SLICE("a/b+c d\"\n\na%2Fb%2Bc%20d%22 a%2Fb%2Bc+d%22 a\\/b+c d\\\""));
    add(SLICE("abab\nbabc\naababababcabaabbabcb"));
    add(SLICE("aaa\naaaab\naabaaaaaabaaaa"));
    add(SLICE("abcdef\ncd\nabcdeabcdefabcd"));
}

const struct property redactor_property = {seed, check};
