#include "vaultd/inject/inject.h"

#include "tests/unit/unit.h"
#include "vaultd/inject/sigv4_canonical.h"

static struct error error;

/* Skips the injector's check, as if a bad value had got into the store. */
static int apply(const char *settings_text, struct slice secret)
{
    AUTO(json_decref) json_t *settings = json_loads(settings_text, 0, NULL);
    AUTO(json_decref) json_t *directives = json_object();
    const struct injector *injector;

    assert_int_equal(injector_find(settings, &injector, &error), 0);
    return injector->apply(
        &(struct injection){settings, secret, .directives = directives, .error = &error});
}

TEST(no_control_character_reaches_a_header_or_a_query)
{
    static const char header[] = "{\"type\":\"header\",\"header\":\"A\",\"format\":\"{secret}\"}";
    static const char query[] = "{\"type\":\"query\",\"query\":\"a\"}";

    for (int byte = 0; byte < 128; byte++) {
        struct slice secret = {(char[]){'a', byte, 'b'}, 3};
        int expected = byte < ' ' || byte == 127 ? -EINVAL : 0;

        assert_int_equal(apply(header, secret), expected);
        assert_int_equal(apply(query, secret), expected);
    }
}

static void expect_query(const char *query, const char *expected)
{
    AUTO(buffer_release) struct buffer out = {0};

    canonical_query(&out, slice_of(query));
    assert_string_equal(buffer_string(&out), expected);
}

TEST(a_query_is_signed_in_one_spelling)
{
    expect_query("", "");
    expect_query("b=2&&a", "a=&b=2");
    expect_query("p=a/b+c%2f%7E=", "p=a%2Fb%20c%2F~%3D");
    expect_query("p=%zz%0&q=%00", "p=%25zz%250&q=%00");
}

static void expect_path(const char *path, bool s3, const char *expected)
{
    AUTO(buffer_release) struct buffer out = {0};

    canonical_path(&out, slice_of(path), s3);
    assert_string_equal(buffer_string(&out), expected);
}

TEST(only_s3_signs_a_path_as_it_is_sent)
{
    expect_path("", true, "/");
    expect_path("//a%20b/day=1", true, "//a%20b/day%3D1");
    expect_path("", false, "/");
    expect_path("//", false, "/");
    expect_path("//a%20b//c/", false, "/a%2520b/c/");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_control_character_reaches_a_header_or_a_query),
        cmocka_unit_test(a_query_is_signed_in_one_spelling),
        cmocka_unit_test(only_s3_signs_a_path_as_it_is_sent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
