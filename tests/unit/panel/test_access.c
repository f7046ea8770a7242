#include "panel/access.h"
#include "tests/unit/unit.h"

static struct access panel;

static int set_up(void **state)
{
    AUTO(secret_free) struct secret *key = secret_copy(SLICE("\x01\xab"));
    struct error error;

    (void)state;
    access_init(&panel, key);
    return url_parse(SLICE("https://tower.example.org"), &panel.public_url, &error);
}

static int tear_down(void **state)
{
    (void)state;
    access_release(&panel);
    return 0;
}

TEST(only_names_that_cannot_be_rebound_are_ours)
{
    const char *ours[] = {"127.0.0.1:8472", "[::1]:9", "LOCALHOST:1", "tower.example.org"};
    const char *foreign[] = {NULL,
                             "",
                             "evil.test",
                             "localhost.evil.test",
                             "127.0.0.1.evil.test",
                             "127.0.0.1:8472@evil.test"};

    for (size_t i = 0; i < ARRAY_LEN(ours); i++)
        assert_true(access_host_is_ours(&panel, ours[i]));
    for (size_t i = 0; i < ARRAY_LEN(foreign); i++)
        assert_false(access_host_is_ours(&panel, foreign[i]));
}

TEST(another_port_is_another_origin)
{
    const char *ours[] = {NULL, "http://localhost:8472", "https://tower.example.org"};
    const char *foreign[] = {"", "null", "http://localhost:3000", "http://localhost:84720",
                             "http://tower.example.org"};

    for (size_t i = 0; i < ARRAY_LEN(ours); i++)
        assert_true(access_origin_is_ours(&panel, ours[i], "localhost:8472"));
    for (size_t i = 0; i < ARRAY_LEN(foreign); i++)
        assert_false(access_origin_is_ours(&panel, foreign[i], "localhost:8472"));
}

TEST(the_whole_key_must_match)
{
    const char *wrong[] = {NULL, "", "Bearer", "Bearer ", "Bearer 01a", "Bearer 01abc", "01ab"};

    assert_true(access_bearer_matches(&panel, "bearer 01ab"));
    for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
        assert_false(access_bearer_matches(&panel, wrong[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_names_that_cannot_be_rebound_are_ours),
        cmocka_unit_test(another_port_is_another_origin),
        cmocka_unit_test(the_whole_key_must_match),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
