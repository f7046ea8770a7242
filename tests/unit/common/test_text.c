#include "common/base/clock.h"
#include "common/base/text.h"
#include "tests/unit/unit.h"

TEST(escapes_what_could_steer_a_terminal)
{
    static const char *const cases[][2] = {
        {"m\xc3\xbcller \xe7\xa0\x94", "m\xc3\xbcller \xe7\xa0\x94"},
        {"\033[2J\n", "\\x1b[2J\\x0a"},
        {"\xc2\x9b", "\\xc2\\x9b"},                   /* The one-character CSI */
        {"\xe2\x80\xae", "\\xe2\\x80\\xae"},          /* Right-to-left override */
        {"\xf3\xa0\x81\x81", "\\xf3\\xa0\\x81\\x81"}, /* A tag: an invisible "A" */
        {"a\xef\xb8\x80", "a\\xef\\xb8\\x80"},        /* A variation selector */
        {"\xef\xbb\xbf", "\\xef\\xbb\\xbf"},          /* A space of no width */
        {"\xff\xe7\xa0", "\\xff\\xe7\\xa0"},          /* Stray and cut short */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* A surrogate */
        {"\xc0\xaf\x7f", "\\xc0\\xaf\\x7f"},          /* Overlong */
        {"\\x1b", "\\x1b"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(json_decref) json_t *text = text_to_json(slice_of(cases[i][0]));

        assert_string_equal(json_string_value(text), cases[i][1]);
    }
}

TEST(quotes_one_word_for_a_shell)
{
    static const char *const cases[][2] = {
        {"/a/b.c", "/a/b.c"},
        {"", "''"},
        {"it's $x", "'it'\\''s $x'"},
        {"a\n'\\", "$'a\\x0a\\x27\\x5c'"},
        {"a\\x1b", "$'a\\x1b'"}, /* Escaped before */
        {"\\x2e\\x2e\\x2f\\x00", "'\\x2e\\x2e\\x2f\\x00'"},
        {"\\x2f\xff", "$'\\x5cx2f\\xff'"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(buffer_release) struct buffer quoted = {0};

        text_quote(&quoted, cases[i][0]);
        assert_string_equal(buffer_string(&quoted), cases[i][1]);
    }
}

TEST(reads_numbers_within_bounds)
{
    uint64_t value;

    assert_int_equal(text_parse_uint(SLICE("18446744073709551615"), UINT64_MAX, &value), 0);
    assert_int_equal(value, UINT64_MAX);
    assert_int_equal(text_parse_uint(SLICE("18446744073709551616"), UINT64_MAX, &value), -ERANGE);
    assert_int_equal(text_parse_uint(SLICE("65536"), 65535, &value), -ERANGE);
    assert_int_equal(text_parse_uint(SLICE("+1"), 9, &value), -EINVAL);
    assert_int_equal(text_parse_uint(SLICE(""), 9, &value), -EINVAL);
}

TEST(reads_durations_and_sizes_only_with_a_clear_unit)
{
    static const char *const bad[] = {"", "5", "1.5h", "-1s", "h", "3w", "1M", "999999999999d"};
    uint64_t value;

    assert_int_equal(text_parse_duration("1h30m", &value), 0);
    assert_int_equal(value, 90 * MINUTE);
    assert_int_equal(text_parse_duration("250 ms", &value), 0);
    assert_int_equal(value, 250 * MSEC);
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_true(text_parse_duration(bad[i], &value) < 0);

    assert_int_equal(text_parse_size("64KiB", &value), 0);
    assert_int_equal(value, 65536);
    assert_int_equal(text_parse_size("2 GB", &value), 0);
    assert_int_equal(value, 2000000000);
    assert_true(text_parse_size("1KiB1", &value) < 0);
}

TEST(prints_times)
{
    assert_string_equal(clock_format(DAY + 1500 * MSEC).text, "1970-01-02T00:00:01.500000Z");
    assert_string_equal(clock_format_duration(90 * MINUTE + SECOND).text, "1h30m");
    assert_string_equal(clock_format_duration(2 * SECOND).text, "2s");
    assert_string_equal(clock_format_duration(0).text, "0ms");
}

TEST(base64_is_strict)
{
    static const char *const vectors[][2] = {
        {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}}; /* RFC 4648, 10 */
    static const char *const bad[] = {"Zg", "Z===", "Zg==Zg==", "Zm 8", "Zm8=\n"};
    AUTO(buffer_release) struct buffer out = {0};

    for (size_t i = 0; i < ARRAY_LEN(vectors); i++) {
        base64_encode(&out, slice_of(vectors[i][0]));
        assert_slice_equal(buffer_slice(&out), vectors[i][1]);
        buffer_release(&out);
        assert_int_equal(base64_decode(&out, slice_of(vectors[i][1])), 0);
        assert_slice_equal(buffer_slice(&out), vectors[i][0]);
        buffer_release(&out);
    }
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_int_equal(base64_decode(&out, slice_of(bad[i])), -EINVAL);
    assert_int_equal(buffer_len(&out), 0);
}

TEST(hex_goes_both_ways)
{
    AUTO(buffer_release) struct buffer out = {0};

    hex_encode(&out, SLICE("\x01\xfe"));
    assert_int_equal(hex_decode(&out, SLICE("4a4B")), 0);
    assert_int_equal(hex_decode(&out, SLICE("4g")), -EINVAL);
    assert_int_equal(hex_decode(&out, SLICE("4")), -EINVAL);
    assert_slice_equal(buffer_slice(&out), "01feJK");
}

TEST(measures_edit_distance)
{
    assert_int_equal(text_distance("kitten", "sitting"), 3);
    assert_int_equal(text_distance("URL", "url"), 0);
    assert_int_equal(text_distance("", "abc"), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_what_could_steer_a_terminal),
        cmocka_unit_test(quotes_one_word_for_a_shell),
        cmocka_unit_test(reads_numbers_within_bounds),
        cmocka_unit_test(reads_durations_and_sizes_only_with_a_clear_unit),
        cmocka_unit_test(prints_times),
        cmocka_unit_test(base64_is_strict),
        cmocka_unit_test(hex_goes_both_ways),
        cmocka_unit_test(measures_edit_distance),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
