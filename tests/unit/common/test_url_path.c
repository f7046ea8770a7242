#include "common/net/url_path.h"
#include "tests/unit/unit.h"

static char storage[64];
static struct slice path;
static const char *reason;

TEST(escapes_are_decoded_once_and_slashes_merged)
{
    static const char *const cases[][2] = {
        {"/%61dmin", "/admin"},   {"//a///b/", "/a/b/"},  {"/a%2F%2fb", "/a/b"},
        {"/%2561", "/%61"},       {"/100%25", "/100%"},   {"/.git/a..b/...", "/.git/a..b/..."},
        {"/a;b/..c", "/a;b/..c"}, {"/a%20b+c", "/a b+c"}, {"", ""},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(http_path_normalise(slice_of(cases[i][0]), storage, &path, &reason), 0);
        assert_slice_equal(path, cases[i][1]);
    }
}

TEST(a_path_that_servers_read_differently_is_refused)
{
    static const char *const cases[][2] = {
        {"/ok/../x", "segment"},
        {"/ok/%2e%2E/x", "segment"},
        {"/ok/..;/x", "segment"},
        {"/ok/..", "segment"},
        {"/ok/./x", "segment"},
        {"/ok%2f..%2fx", "segment"},
        {"/ok\\..\\x", "segment"},
        {"/ok/..%5cx", "segment"},
        {"/ok/%252e%252e/x", "segment"},
        {"/ok/..%3b/x", "segment"},
        {"/a%", "escape"},
        {"/a%4", "escape"},
        {"/a%zz", "escape"},
        {"/a%00", "%00"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        if (http_path_normalise(slice_of(cases[i][0]), storage, &path, &reason) != -EBADMSG)
            fail_msg("not refused: %s", cases[i][0]);
        assert_contains(reason, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_are_decoded_once_and_slashes_merged),
        cmocka_unit_test(a_path_that_servers_read_differently_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
