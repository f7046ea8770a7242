#include "gateway/http/client_hello.h"
#include "tests/unit/unit.h"

#define NAME(four_bytes) "\0\0\0\x09\0\x07\0\0\x04" four_bytes
#define PADDING_EXTENSION 21

static struct client_hello hello;

/* A hello with these extensions behind some padding, in records of at most `record_len`. */
static int parse(struct slice extensions, size_t padding, size_t record_len)
{
    AUTO(buffer_release) struct buffer all = {0}, body = {0}, message = {0}, records = {0};
    static const char zeros[UINT16_MAX];

    buffer_append_uint(&all, PADDING_EXTENSION, 2);
    buffer_append_sized(&all, (struct slice){zeros, padding}, 2);
    buffer_append(&all, extensions);
    buffer_append(&body, SLICE("\3\3random-random-random-random-rand\0\0\2\x13\1\1\0"));
    buffer_append_sized(&body, buffer_slice(&all), 2);
    buffer_append_uint(&message, 1, 1);
    buffer_append_sized(&message, buffer_slice(&body), 3);
    for (struct slice rest = buffer_slice(&message); rest.len;
         rest = slice_skip(rest, record_len)) {
        buffer_append(&records, SLICE("\x16\3\1"));
        buffer_append_sized(&records, slice_head(rest, record_len), 2);
    }
    return client_hello_parse(buffer_slice(&records), &hello);
}

TEST(the_name_is_read_across_records_and_made_canonical)
{
    assert_int_equal(parse(SLICE(NAME("A.B.")), 2500, 1300), 1);
    assert_true(hello.has_name);
    assert_string_equal(hello.name.name, "a.b");
    assert_int_equal(parse(SLICE(""), 0, 100), 1);
    assert_false(hello.has_name);
}

TEST(a_hello_that_a_server_could_read_otherwise_is_refused)
{
    const struct {
        struct slice extensions;
        const char *cause;
    } cases[] = {
        {SLICE(NAME("good") NAME("evil")), "repeats"},
        {SLICE("\0\0\0\x0a\0\x08\0\0\1a\0\0\1b"), "not one host name"},
        {SLICE(NAME("a\0.b")), "not a valid"},
        {SLICE(NAME("good") "\0"), "add up"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(parse(cases[i].extensions, 0, 1000), -EBADMSG);
        assert_contains(hello.fault, cases[i].cause);
    }
}

TEST(other_protocols_are_refused_at_their_first_byte)
{
    assert_int_equal(client_hello_parse(SLICE(""), &hello), 0);
    assert_int_equal(client_hello_parse(SLICE("\x16"), &hello), 0);
    assert_int_equal(client_hello_parse(SLICE("S"), &hello), -EBADMSG);
    assert_int_equal(client_hello_parse(SLICE("\x16\3\1\0\0"), &hello), -EBADMSG);
    assert_int_equal(client_hello_parse(SLICE("\x16\3\1\0\1\2"), &hello), -EBADMSG);
}

TEST(its_length_is_bounded)
{
    assert_int_equal(parse(SLICE(NAME("good")), 32000, 16384), 1);
    assert_int_equal(parse(SLICE(NAME("good")), CLIENT_HELLO_MAX, 16384), -EBADMSG);
    assert_contains(hello.fault, "32 KiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_name_is_read_across_records_and_made_canonical),
        cmocka_unit_test(a_hello_that_a_server_could_read_otherwise_is_refused),
        cmocka_unit_test(other_protocols_are_refused_at_their_first_byte),
        cmocka_unit_test(its_length_is_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
