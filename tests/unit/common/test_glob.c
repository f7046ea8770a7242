#include <fnmatch.h>

#include "common/base/glob.h"
#include "tests/unit/unit.h"

TEST(a_name_matches_as_in_the_shell)
{
    static const char *const globs[] = {"a", "a*", "*a", "a*a", "*", "a*b*a", "*b/*"};
    static const char *const texts[] = {"a", "aa", "ab", "aba", "b/a", "abba", "b"};

    for (size_t i = 0; i < ARRAY_LEN(globs); i++)
        for (size_t j = 0; j < ARRAY_LEN(texts); j++)
            assert_int_equal(glob_matches(slice_of(globs[i]), slice_of(texts[j])),
                             fnmatch(globs[i], texts[j], 0) == 0);
}

TEST(two_stars_stand_for_any_number_of_segments)
{
    static const struct {
        const char *glob, *path;
        bool matches;
    } cases[] = {
        {"a/**", "a", true},           {"a/**", "a/b/c", true},    {"a/**", "ab", false},
        {"a/*", "a/b/c", false},       {"a/*", "a", false},        {"/**/b", "/b", true},
        {"/**/b/c", "/b/b/c", true},   {"/**/b", "/b/c", false},   {"**/a/**/c", "x/a/a/b/c", true},
        {"/**/*:go", "/m/a:go", true}, {"/**/b/*", "/a/b", false}, {"a", "a/", false},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (glob_matches_path(slice_of(cases[i].glob), slice_of(cases[i].path)) != cases[i].matches)
            fail_msg("%s on %s", cases[i].glob, cases[i].path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_matches_as_in_the_shell),
        cmocka_unit_test(two_stars_stand_for_any_number_of_segments),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
