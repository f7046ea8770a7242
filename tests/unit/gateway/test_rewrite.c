#include "gateway/reply/rewrite.h"
#include "tests/unit/unit.h"

static void assert_rewritten(const char *upstream_url, const char *prefix, enum header_id id,
                             const char *value, const char *expected)
{
    AUTO(buffer_release) struct buffer out = {0};
    struct url upstream;
    struct error error;

    assert_int_equal(url_parse(slice_of(upstream_url), &upstream, &error), 0);
    rewrite_value(&out, &(struct rewrite){&upstream, SLICE("gw:1"), slice_of(prefix)},
                  &(struct http_header){.id = id, .value = slice_of(value)});
    assert_slice_equal(buffer_slice(&out), expected);
}

TEST(urls_below_the_upstream_lead_back_through_the_gateway)
{
    static const char *const cases[][2] = {
        {"https://api.test/base/a%2F?b#c", "http://gw:1/proxy/p/a%2F?b#c"},
        {"HTTPS://API.test.:443/base?b", "http://gw:1/proxy/p?b"},
        {"//api.test/base", "http://gw:1/proxy/p"},
        {"/base/a", "/proxy/p/a"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_rewritten("https://api.test/base", "/proxy/p", HEADER_LOCATION, cases[i][0],
                         cases[i][1]);
    assert_rewritten("https://api.test:8", "", HEADER_X_GOOG_UPLOAD_URL, "https://api.test:8?id=1",
                     "http://gw:1/?id=1");
}

TEST(other_urls_stay)
{
    static const char *const urls[] = {
        "https://api.test/basement",
        "https://api.test:8/base",
        "https://api.test.evil.test/base",
        "https://api.test@b.test/base",
        "http://api.test/base",
        "/other",
        "next",
        "?page=2",
        "",
    };

    for (size_t i = 0; i < ARRAY_LEN(urls); i++)
        assert_rewritten("https://api.test/base", "/proxy/p", HEADER_LOCATION, urls[i], urls[i]);
    assert_rewritten("https://api.test", "/proxy/p", HEADER_OTHER, "/a", "/a");
}

TEST(each_link_is_rewritten_and_quoted_text_is_not)
{
    assert_rewritten("https://api.test", "/proxy/p", HEADER_LINK,
                     "<https://api.test/a,b>; title=\"\\\"</a>\", <https://b.test/>,</c>, </cut",
                     "<http://gw:1/proxy/p/a,b>; title=\"\\\"</a>\", <https://b.test/>,"
                     "</proxy/p/c>, </cut");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_below_the_upstream_lead_back_through_the_gateway),
        cmocka_unit_test(other_urls_stay),
        cmocka_unit_test(each_link_is_rewritten_and_quoted_text_is_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
