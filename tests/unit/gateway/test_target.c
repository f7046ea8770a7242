#include <stdio.h>

#include "gateway/http/target.h"
#include "tests/unit/unit.h"

static struct http_target target;
static const char *reason;

static int parse(const char *line, const char *host)
{
    static char text[256];
    struct http_head head;

    snprintf(text, sizeof(text), "%s HTTP/1.1\r\nHost: %s\r\n\r\n", line, host);
    assert_true(http_request_parse(slice_of(text), 0, &head) > 0);
    return http_target_parse(&head, &target, &reason);
}

static void assert_target(enum target_form form, const char *host, int port, const char *path)
{
    assert_int_equal(target.form, form);
    assert_string_equal(target.host.name, host);
    assert_int_equal(target.port, port);
    assert_slice_equal(target.path, path);
}

TEST(each_form_gives_one_canonical_host)
{
    assert_int_equal(parse("GET //a%2Fb?c?d", "Stripe.Gateway:8470"), 0);
    assert_target(TARGET_ORIGIN, "stripe.gateway", 8470, "//a%2Fb");
    assert_slice_equal(target.query, "c?d");
    assert_slice_equal(target.authority, "Stripe.Gateway:8470");

    assert_int_equal(parse("GET HTTP://API.test.?", "foreign.test"), 0);
    assert_target(TARGET_ABSOLUTE, "api.test", 80, "/");
    assert_true(target.has_query);

    assert_int_equal(parse("CONNECT API.test.:443", "foreign.test"), 0);
    assert_target(TARGET_AUTHORITY, "api.test", 443, "");
    assert_int_equal(parse("CONNECT [0::1]:8443", ""), 0);
    assert_target(TARGET_AUTHORITY, "::1", 8443, "");
}

TEST(each_rejection_names_its_cause)
{
    static const char *const cases[][3] = {
        {"CONNECT [no.test]:443", "a", "HOST:PORT"},
        {"CONNECT a.test", "a", "HOST:PORT"},
        {"CONNECT a.test:0", "a", "HOST:PORT"},
        {"CONNECT a.test:443/", "a", "HOST:PORT"},
        {"CONNECT a%00.test:443", "a", "HOST:PORT"},
        {"CONNECT /", "a", "HOST:PORT"},
        {"GET http://a.test@b.test/", "a", "host"},
        {"GET http://a.test\\b.test/", "a", "host"},
        {"GET http:///a", "a", "host"},
        {"GET https://a.test/", "a", "CONNECT"},
        {"GET ftp://a.test/", "a", "neither"},
        {"OPTIONS *", "a", "neither"},
        {"GET /", "a b", "Host header"},
        {"GET /", "a/b", "Host header"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        if (parse(cases[i][0], cases[i][1]) != -EBADMSG)
            fail_msg("not rejected: %s", cases[i][0]);
        assert_contains(reason, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_gives_one_canonical_host),
        cmocka_unit_test(each_rejection_names_its_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
