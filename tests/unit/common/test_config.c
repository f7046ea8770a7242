#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/config/config.h"
#include "common/files/file.h"
#include "tests/unit/unit.h"

#define V1 "version: 1\n"

TEST(files_as_editors_save_them_read_alike)
{
    const struct slice spellings[] = {
        SLICE(V1 "gateway:\n  governor_timeout: 5s\n"),
        SLICE("\xef\xbb\xbfversion: 1\r\ngateway:\r\n  governor_timeout: 5s  \r\n"),
        SLICE("---\ngateway: {governor_timeout: \"5 s\"}\nproviders:\nversion: '1'\n...\n"),
        SLICE("{\"version\": 1, \"gateway\": {\"governor_timeout\": \"5000ms\"}}\n---\n"),
    };
    struct error error;

    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        AUTO(config_free) struct config *config = NULL;

        if (config_parse("/t.yaml", spellings[i], &config, &error) < 0)
            fail_msg("%s", error.message);
        assert_int_equal(config->gateway.governor_timeout, 5 * SECOND);
        assert_string_equal(socket_address_format(&config->gateway.listen).text, "127.0.0.1:8470");
    }
}

TEST(errors_give_the_place_and_the_remedy)
{
    static const char *const cases[][3] = {
        {"", ":1:1: ", "lacks the key \"version\""},
        {"future: x\nversion: 2\n", ":2:10: ", "Upgrade Tower"},
        {V1 "gateway:\n  lisen: x\n", ":3:3: ", "Did you mean \"listen\"?"},
        {V1 "gateway:\ngateway:\n", ":3:1: ", "repeated key \"gateway\", first on line 2"},
        {V1 "gateway:\n\tlisten: x\n", ":3:1: ", "not tabs"},
        {V1 "gateway:\n  listen:127.0.0.1:1\n", ":3:3: ", "space after each colon"},
        {V1 "gateway: {max_connections: 2,000}\n", ":2:30: ", "without commas"},
        {V1 "gateway: {listen: 8470}\n", ":2:19: ", "is not ADDR:PORT"},
        {V1 "gateway: {governor_timeout: 2}\n", ":2:29: ", "with its unit"},
        {V1 "gateway:\n  listen: ~\n", ":3:11: ", "has no value"},
        {V1 "# caf\xe9 \n", ":2:", "UTF-8"},
        {V1 "gateway:\n\xc2\xa0 listen: x\n", ":3:1: ", "Line 3 of /t.yaml has a no-break space"},
        {V1 "---\n" V1, ":3:1: ", "second document"},
        {V1 "profiles:\n  p:\n    connect:\n      - *.a.test\n", ":5:", "in quotes"},
        {V1 "profiles:\n  a b: {}\n", ":3:3: ", "is not a name"},
        {V1 "profiles:\n  p: {region_api: maybe}\n", ":3:19: ", "true or false"},
        {V1 "region_api: {url: \"https://a.test\", ca_file: ~/ca.pem}\n", ":2:46: ", "whole path"},
        {V1 "region_api: {url: \"https://a.test\", ca_file: no.pem}\n", ":2:46: ", "/no.pem"},
    };
    struct config *config = NULL;
    struct error error;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(config_parse("/t.yaml", slice_of(cases[i][0]), &config, &error), -EINVAL);
        assert_null(config);
        assert_contains(error.message, cases[i][1]);
        assert_contains(error.message, cases[i][2]);
    }
}

TEST(the_applied_copy_ignores_later_edits)
{
    AUTO(free) char *scratch = mkdtemp(xstrdup("/tmp/tower-unit-XXXXXX"));
    AUTO(free) char *staged = NULL;
    AUTO(config_free) struct config *first = NULL;
    AUTO(config_free) struct config *again = NULL;
    struct layout layout;
    struct error error;

    layout_init(&layout, scratch);
    file_create(layout.config, SLICE(V1 "gateway: {governor_timeout: 5s}"), 0600);
    assert_int_equal(config_load_applied(&layout, &first, &error), 0);
    assert_int_equal(config_stage(first, &layout, &staged, &error), 0);
    assert_int_equal(rename(staged, layout.applied), 0);

    file_replace(layout.config, SLICE("half an edit: ["), 0600);
    assert_int_equal(config_load_applied(&layout, &again, &error), 0);
    assert_int_equal(again->gateway.governor_timeout, 5 * SECOND);
    layout_release(&layout);
    folder_remove(scratch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_as_editors_save_them_read_alike),
        cmocka_unit_test(errors_give_the_place_and_the_remedy),
        cmocka_unit_test(the_applied_copy_ignores_later_edits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
