#include "gateway/http/chunked.h"
#include "gateway/http/head.h"
#include "tests/unit/unit.h"

static struct chunk_decoder decoder;

/* Gives what is left of the input, or the fault. */
static struct slice decode(struct slice input, struct buffer *body)
{
    struct slice data;

    decoder = (struct chunk_decoder){0};
    while (input.len && !decoder.done) {
        if (chunk_decode(&decoder, &input, &data) < 0)
            return slice_of(decoder.fault);
        buffer_append(body, data);
    }
    return input;
}

TEST(a_body_ends_where_the_next_request_starts)
{
    AUTO(buffer_release) struct buffer body = {0};

    assert_slice_equal(
        decode(SLICE("2;chunk-signature=ab12\r\nhe\r\n00B;a=\"; \";b\r\nllo\r\n0\r\n\r\n!"
                     "\r\n0\r\nContent-MD5: x\r\n\r\nGET"),
               &body),
        "GET");
    assert_true(decoder.done);
    assert_slice_equal(buffer_slice(&body), "hello\r\n0\r\n\r\n!");
}

TEST(each_rejection_names_its_cause)
{
    static const char *const cases[][2] = {
        {"\r\n", "hexadecimal"},
        {"0x1\r\n", "hexadecimal"},
        {"-1\r\n", "hexadecimal"},
        {" 1\r\n", "hexadecimal"},
        {"1 \r\n", "hexadecimal"},
        {"1\n", "hexadecimal"},
        {"8000000000000000\r\n", "too large"},
        {"1\rx", "CRLF"},
        {"1\r\nab\r\n", "longer than its size"},
        {"1\r\na\n", "longer than its size"},
        {"1;a\nb\r\n", "extension"},
        {"1;\r\n", "extension"},
        {"1;a=\"\r\n", "extension"},
        {"0\r\n\n", "trailer"},
        {"0\r\n a: b\r\n", "trailer"},
        {"0\r\na: b\n", "trailer"},
        {"0\r\nContent-Length: 1\r\n", "frames a body"},
        {"0\r\nTRANSFER-ENCODING: chunked\r\n", "frames a body"},
        {"0\r\n\rx", "CRLF"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(buffer_release) struct buffer body = {0};

        decode(slice_of(cases[i][0]), &body);
        assert_contains(decoder.fault ?: cases[i][0], cases[i][1]);
    }
}

TEST(framing_without_data_is_bounded)
{
    AUTO(buffer_release) struct buffer input = {0}, body = {0};

    for (size_t i = 0; i < HTTP_HEAD_MAX; i++)
        chunk_encode(&input, SLICE("a"));
    buffer_append(&input, SLICE("0\r\n"));
    assert_slice_equal(decode(buffer_slice(&input), &body), "");

    for (size_t i = 0; i < HTTP_HEAD_MAX / 4; i++)
        buffer_append(&input, SLICE("a:\r\n"));
    assert_contains(decode(buffer_slice(&input), &body).ptr, "64 KiB");
}

TEST(no_data_makes_no_chunk)
{
    AUTO(buffer_release) struct buffer out = {0};

    chunk_encode(&out, SLICE(""));
    chunk_encode(&out, SLICE("abcdefghijklmnopqrstuvwxyz"));
    assert_slice_equal(buffer_slice(&out), "1a\r\nabcdefghijklmnopqrstuvwxyz\r\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_body_ends_where_the_next_request_starts),
        cmocka_unit_test(each_rejection_names_its_cause),
        cmocka_unit_test(framing_without_data_is_bounded),
        cmocka_unit_test(no_data_makes_no_chunk),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
