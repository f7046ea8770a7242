#include "common/wire/frame.h"
#include "tests/unit/unit.h"

#define HASH "0123456789abcdef0123456789abcdef"
#define ID "\0\0\0\0\0\0\1\2"

/* The version, the length of the body, the type, and the id 258. */
#define HEADER(length, type) "\1\0\0" length type ID

static long decode(struct slice bytes)
{
    return frame_decode(bytes, &(struct frame){0});
}

static long decode_own(const struct frame *frame)
{
    AUTO(buffer_release) struct buffer bytes = {0};

    frame_encode(&bytes, frame);
    return decode(buffer_slice(&bytes));
}

/* The gateway's spool keeps frames on disk, so these bytes must never change. */
TEST(the_bytes_are_those_of_the_protocol_page)
{
    const struct slice stored = SLICE(HEADER("\x30", "\x08") "\0\0\0\0\0\0\0\7"
                                                             "\0\0\0\0\0\0\0\2"
                                                             "\3\3\1\xbb"
                                                             "\0\0\1s\0\0\0\0\0\3a.b"
                                                             "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0");
    const struct frame_request request = {
        .sandbox = SLICE("s"), .path = PATH_CONNECT, .host = SLICE("a.b"), .port = 443};
    AUTO(buffer_release) struct buffer bytes = {0};

    frame_encode(&bytes,
                 &(struct frame){FRAME_REFUSED, 258,
                                 .refused = {7, 2, REFUSAL_ENFORCEMENT_UNAVAILABLE, request}});
    assert_int_equal(buffer_len(&bytes), stored.len);
    assert_memory_equal(buffer_slice(&bytes).ptr, stored.ptr, stored.len);
}

TEST(frames_are_read_one_at_a_time_and_only_when_whole)
{
    const struct frame_request request = {.token_hash = SLICE(HASH),
                                          .path = PATH_PROVIDER,
                                          .method = SLICE("GET"),
                                          .target = SLICE("/%61"),
                                          .normalised = SLICE("/a"),
                                          .query = SLICE("b=c")};
    AUTO(buffer_release) struct buffer bytes = {0};
    struct frame frame;
    size_t first;

    frame_encode(&bytes, &(struct frame){FRAME_EVALUATE, 1, .evaluate = {9, .request = request}});
    first = buffer_len(&bytes);
    frame_encode(&bytes,
                 &(struct frame){FRAME_USAGE, .usage = {4, SLICE("op"), SLICE("api"),
                                                        .tokens.output = TOKENS_MAX, .owed = 7}});
    for (size_t len = 0; len < first; len++)
        assert_int_equal(decode(slice_head(buffer_slice(&bytes), len)), 0);

    assert_int_equal(frame_decode(buffer_slice(&bytes), &frame), first);
    assert_int_equal(frame.evaluate.deadline, 9);
    assert_slice_equal(frame.evaluate.request.token_hash, HASH);
    assert_slice_equal(frame.evaluate.request.target, "/%61");
    assert_slice_equal(frame.evaluate.request.normalised, "/a");
    assert_slice_equal(frame.evaluate.request.query, "b=c");

    buffer_consume(&bytes, first);
    assert_int_equal(frame_decode(buffer_slice(&bytes), &frame), buffer_len(&bytes));
    assert_slice_equal(frame.usage.provider, "api");
    assert_int_equal(frame.usage.owed, 7);
    assert_int_equal(frame.usage.tokens.output, TOKENS_MAX);
}

TEST(a_bad_header_or_body_is_refused)
{
    assert_int_equal(decode(SLICE(HEADER("\1", "\6") "\2")), 14);
    assert_int_equal(decode(SLICE("\2")), -EPROTONOSUPPORT);
    assert_int_equal(decode(SLICE("\1\4\0\0")), -EBADMSG);
    assert_int_equal(decode(SLICE(HEADER("\0", "\x63"))), -EBADMSG);
    assert_int_equal(decode(SLICE(HEADER("\0", "\6"))), -EBADMSG);
    assert_int_equal(decode(SLICE(HEADER("\2", "\6") "\2\2")), -EBADMSG);
    assert_int_equal(decode(SLICE(HEADER("\1", "\6") "\xff")), -EBADMSG);
}

TEST(values_that_contradict_the_protocol_are_refused)
{
    static const char plenty[FRAME_PREVIEW_MAX + 1];
    const struct frame frames[] = {
        {FRAME_VERDICT, .verdict = {VERDICT_ALLOW, REFUSAL_INVALID_TOKEN}},
        {FRAME_VERDICT, .verdict = {VERDICT_DENY, REFUSAL_NONE}},
        {FRAME_EVALUATE, .evaluate.request.token_hash = SLICE("short")},
        {FRAME_EVALUATE, .evaluate.request.path = PATH_CONNECT + 1},
        {FRAME_PREVIEW, .preview.body_hash = SLICE("short")},
        {FRAME_PREVIEW, .preview = {1, SLICE(HASH), {plenty, sizeof(plenty)}}},
        {FRAME_ADDRESSES, .addresses = {plenty, FRAME_ADDRESS_LEN + 1}},
        {FRAME_ADDRESSES,
         .addresses = {plenty, (size_t)FRAME_ADDRESS_LEN * (FRAME_ADDRESSES_MAX + 1)}},
    };

    for (size_t i = 0; i < ARRAY_LEN(frames); i++)
        assert_int_equal(decode_own(&frames[i]), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bytes_are_those_of_the_protocol_page),
        cmocka_unit_test(frames_are_read_one_at_a_time_and_only_when_whole),
        cmocka_unit_test(a_bad_header_or_body_is_refused),
        cmocka_unit_test(values_that_contradict_the_protocol_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
