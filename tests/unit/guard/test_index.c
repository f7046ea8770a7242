/* Indexes that git would never write. tests/integration/guard has those that it does. */
#include "common/base/buffer.h"
#include "guard/git/index.h"
#include "tests/unit/unit.h"

#define HASH 20

static void append_zeros(struct buffer *text, size_t count)
{
    while (count--)
        buffer_append_uint(text, 0, 1);
}

static struct buffer heading(unsigned version, unsigned count)
{
    struct buffer text = {0};

    buffer_append(&text, SLICE("DIRC"));
    buffer_append_uint(&text, version, 4);
    buffer_append_uint(&text, count, 4);
    return text;
}

static void append_entry(struct buffer *text, const char *name, size_t said_len)
{
    append_zeros(text, 40 + HASH);
    buffer_append_uint(text, said_len, 2);
    buffer_append(text, slice_of(name));
    append_zeros(text, 8 - (62 + strlen(name)) % 8);
}

static void append_short_entry(struct buffer *text, unsigned dropped, const char *end, size_t len)
{
    append_zeros(text, 40 + HASH);
    buffer_append_uint(text, len, 2);
    buffer_append_uint(text, dropped, 1);
    buffer_append(text, (struct slice){end, strlen(end) + 1});
}

static int finish(struct buffer text)
{
    append_zeros(&text, HASH);

    int status = index_check(buffer_slice(&text), HASH);
    buffer_release(&text);
    return status;
}

static int check_name(const char *name, size_t said_len)
{
    struct buffer text = heading(2, 1);

    append_entry(&text, name, said_len);
    return finish(text);
}

TEST(only_paths_in_the_work_tree_pass)
{
    static const char *const good[] = {"a", ".github/x", "a.git/b", "a..b/...", "sparse/", ""};
    static const char *const bad[] = {".git/hooks/x", "a/.GIT/config", "../x", "a/../../x", "/x"};

    for (size_t i = 0; i < ARRAY_LEN(good); i++)
        assert_int_equal(check_name(good[i], strlen(good[i])), 0);
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_int_equal(check_name(bad[i], strlen(bad[i])), -EPERM);
    assert_int_equal(check_name("a/..x", strlen("a/..")), -EPERM);
}

static int check_joined(unsigned dropped, const char *end)
{
    struct buffer text = heading(4, 2);

    append_short_entry(&text, 0, ".gix", 4);
    append_short_entry(&text, dropped, end, 4 - dropped + strlen(end));
    return finish(text);
}

TEST(a_name_is_judged_with_the_start_that_it_shares)
{
    assert_int_equal(check_joined(1, "z/config"), 0);
    assert_int_equal(check_joined(1, "t/config"), -EPERM);
    assert_int_equal(check_joined(5, "abc"), -EPERM);
}

/* One good entry, an extension that holds another, and a table that points to that one. */
static int check_hidden(const char *name)
{
    struct buffer text = heading(2, 1);

    append_entry(&text, "a", 1);
    buffer_append(&text, SLICE("JUNK"));
    buffer_append_uint(&text, 72, 4);

    size_t hidden = buffer_len(&text);
    append_entry(&text, name, strlen(name));
    buffer_append(&text, SLICE("IEOT"));
    buffer_append_uint(&text, 12, 4);
    buffer_append_uint(&text, 1, 4);
    buffer_append_uint(&text, hidden, 4);
    buffer_append_uint(&text, 1, 4);
    return finish(text);
}

TEST(entries_that_only_the_table_leads_to_are_judged)
{
    assert_int_equal(check_hidden("ab/x"), 0);
    assert_int_equal(check_hidden("../x"), -EPERM);
}

static int check_end_of_entries(size_t said)
{
    struct buffer text = heading(2, 0);

    buffer_append(&text, SLICE("EOIE"));
    buffer_append_uint(&text, 4 + HASH, 4);
    buffer_append_uint(&text, said, 4);
    append_zeros(&text, HASH);
    return finish(text);
}

TEST(the_extensions_start_where_the_entries_end)
{
    assert_int_equal(check_end_of_entries(12), 0);
    assert_int_equal(check_end_of_entries(16), -EPERM);
}

TEST(every_part_of_an_index_is_unfinished)
{
    AUTO(buffer_release) struct buffer text = heading(2, 1);

    append_entry(&text, "name", 4);
    append_zeros(&text, HASH);
    for (size_t len = 0; len < buffer_len(&text); len++)
        assert_int_equal(index_check(slice_head(buffer_slice(&text), len), HASH), -ENODATA);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_paths_in_the_work_tree_pass),
        cmocka_unit_test(a_name_is_judged_with_the_start_that_it_shares),
        cmocka_unit_test(entries_that_only_the_table_leads_to_are_judged),
        cmocka_unit_test(the_extensions_start_where_the_entries_end),
        cmocka_unit_test(every_part_of_an_index_is_unfinished),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
