#include <fnmatch.h>

#include "governor/policy/paths.h"
#include "tests/unit/unit.h"

#define PATTERN_COUNT 300

static void count_visit(void *context, const void *value)
{
    (void)context;
    ++*(unsigned *)value;
}

static bool matches(const char *pattern, struct slice path)
{
    struct path_index *index = NULL;
    unsigned visits = 0;

    path_index_add(&index, slice_of(pattern), &visits);
    path_index_match(index, path, count_visit, NULL);
    path_index_free(index);
    return visits;
}

TEST(the_patterns_of_the_manual)
{
    static const char *const cases[][3] = {
        /* The pattern, a path that it matches, and one that it does not. */
        {"/items", "/items", "/items/"},
        {"/items", "/items", "/Items"},
        {"/items/*", "/items/7", "/items"},
        {"/items/*", "/items/7", "/items/"},
        {"/items/*", "/items/7", "/items/7/tags"},
        {"/models/*:predict", "/models/m1:predict", "/models/m1:tune"},
        {"/items/**", "/items", "/itemsx"},
        {"/items/**", "/items/7/tags", "/"},
        {"/**/keys", "/a/b/keys", "/a/keys/b"},
        {"/ab*ba", "/abba", "/aba"},
        {"/", "", "/a"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (!matches(cases[i][0], slice_of(cases[i][1])) ||
            matches(cases[i][0], slice_of(cases[i][2])))
            fail_msg("%s against %s and %s", cases[i][0], cases[i][1], cases[i][2]);
}

/* A matcher that backtracks would not finish. */
TEST(a_long_path_that_nearly_matches_is_no_trouble)
{
    AUTO(buffer_release) struct buffer segments = {0}, letters = {0};

    buffer_append(&letters, SLICE("/"));
    for (size_t i = 0; i < 30000; i++) {
        buffer_append(&segments, SLICE("/a"));
        buffer_append(&letters, SLICE("a"));
    }
    assert_false(matches("/**/a/**/a/**/a/**/a/**/a/**/b", buffer_slice(&segments)));
    assert_false(matches("/*a*a*a*a*a*a*b", buffer_slice(&letters)));
}

struct segments {
    const char *at[4];
    size_t count;
    char text[32];
};

static struct segments draw(const char *const *words, size_t word_count, unsigned *seed)
{
    struct segments drawn = {.count = 1 + rand_r(seed) % ARRAY_LEN(drawn.at)};
    char *end = drawn.text;

    for (size_t i = 0; i < drawn.count; i++) {
        drawn.at[i] = words[rand_r(seed) % word_count];
        end = stpcpy(stpcpy(end, "/"), drawn.at[i]);
    }
    return drawn;
}

/* Bit n of `ends`: the pattern so far matches the path's first n segments. */
static bool plainly_matches(const struct segments *pattern, const struct segments *path)
{
    unsigned ends = 1;

    for (size_t i = 0; i < pattern->count; i++) {
        unsigned next = 0;

        for (size_t n = 0; n <= path->count; n++)
            if (ends >> n & 1 && strcmp(pattern->at[i], "**") == 0)
                next |= ~0U << n;
            else if (ends >> n & 1 && n < path->count && !fnmatch(pattern->at[i], path->at[n], 0))
                next |= 2U << n;
        ends = next;
    }
    return ends >> path->count & 1;
}

TEST(many_patterns_in_one_index_agree_with_fnmatch)
{
    static const char *const globs[] = {"a", "b", "ab", "*", "**", "a*", "*b", "a*b", "ab*", "*a*"};
    static const char *const names[] = {"a", "b", "ab", "ba", "abb", "aab"};
    static struct segments patterns[PATTERN_COUNT];
    struct path_index *index = NULL;
    unsigned visits[PATTERN_COUNT], seed = 1, hits = 0;

    for (size_t i = 0; i < PATTERN_COUNT; i++) {
        patterns[i] = draw(globs, ARRAY_LEN(globs), &seed);
        path_index_add(&index, slice_of(patterns[i].text), &visits[i]);
    }
    for (size_t round = 0; round < 300; round++) {
        struct segments path = draw(names, ARRAY_LEN(names), &seed);

        memset(visits, 0, sizeof(visits));
        path_index_match(index, slice_of(path.text), count_visit, NULL);
        for (size_t i = 0; i < PATTERN_COUNT; hits += visits[i++])
            if (visits[i] != plainly_matches(&patterns[i], &path))
                fail_msg("%s matched %s %u times", patterns[i].text, path.text, visits[i]);
    }
    assert_true(hits > 0);
    path_index_free(index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_patterns_of_the_manual),
        cmocka_unit_test(a_long_path_that_nearly_matches_is_no_trouble),
        cmocka_unit_test(many_patterns_in_one_index_agree_with_fnmatch),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
