#include "common/base/cursor.h"
#include "tests/unit/unit.h"

TEST(keeps_order_through_growth_and_compaction)
{
    AUTO(buffer_release) struct buffer queue = {0};
    uint64_t next_out = 0;

    for (uint64_t next_in = 0; next_in < 5000; next_in++) {
        buffer_append_uint(&queue, next_in, 3);
        if (next_in % 3 == 0)
            continue;
        struct cursor cursor = cursor_of(buffer_slice(&queue));
        assert_int_equal(cursor_uint(&cursor, 3), next_out++);
        buffer_consume(&queue, 3);
    }
    assert_int_equal(buffer_len(&queue), 3 * (5000 - next_out));
}

TEST(prints_text_of_any_length)
{
    AUTO(buffer_release) struct buffer text = {0};

    buffer_printf(&text, "%01000d|", 7);
    buffer_printf(&text, "%s", "end");
    assert_int_equal(buffer_len(&text), 1004);
    assert_string_equal(buffer_string(&text) + 998, "07|end");
}

TEST(wipes_what_it_consumes_if_sensitive)
{
    AUTO(buffer_release) struct buffer plain = {0};
    AUTO(buffer_release) struct buffer sensitive = {.sensitive = true};

    buffer_append(&plain, SLICE("key!"));
    buffer_append(&sensitive, SLICE("key!"));
    buffer_consume(&plain, 3);
    buffer_consume(&sensitive, 3);
    assert_memory_equal(plain.data, "key!", 4);
    assert_memory_equal(sensitive.data, "\0\0\0!", 4);
}

TEST(a_cursor_stays_failed)
{
    struct cursor cursor = cursor_of(SLICE("\x02hi\x05no"));

    assert_slice_equal(cursor_sized(&cursor, 1), "hi");
    assert_int_equal(cursor_sized(&cursor, 1).len, 0);
    assert_int_equal(cursor_uint(&cursor, 1), 0);
    assert_false(cursor_accept(&cursor, SLICE("no")));
    assert_false(cursor_finished(&cursor));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_order_through_growth_and_compaction),
        cmocka_unit_test(prints_text_of_any_length),
        cmocka_unit_test(wipes_what_it_consumes_if_sensitive),
        cmocka_unit_test(a_cursor_stays_failed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
