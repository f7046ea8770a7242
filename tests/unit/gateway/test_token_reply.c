#include "gateway/upstream/token_reply.h"

#include <time.h>

#include "common/base/clock.h"
#include "tests/unit/unit.h"

static struct error error;
static uint64_t lifetime;
static char header[128];

static int parse(unsigned status, const char *body)
{
    AUTO(json_decref)
    json_t *exchange = json_pack("{s:s, s:s, s:s}", "token_field", "t", "header", "X-Key", "format",
                                 "100% {secret}!");
    struct fetched_token token = {0};
    int result = token_reply_parse(exchange, status, slice_of(body), &token, &error);
    const char *value = "";

    json_unpack(token.directives, "{s:[{s:s}]}", "headers", "value", &value);
    snprintf(header, sizeof(header), "%s", value);
    lifetime = token.lifetime;
    json_decref(token.directives);
    return result;
}

static uint64_t lifetime_of(const char *body)
{
    assert_int_equal(parse(200, body), 0);
    return lifetime;
}

TEST(the_token_takes_its_place_in_the_format)
{
    assert_int_equal(parse(201, "{\"t\": \"abc\"}"), 0);
    assert_string_equal(header, "100% abc!");
}

TEST(a_lifetime_is_read_in_each_form_and_bounded)
{
    char body[128];
    time_t in_an_hour_east_of_here = time(NULL) + 3 * 3600;

    assert_int_equal(lifetime_of("{\"t\": \"a\", \"expires_in\": 90}"), 90 * SECOND);
    assert_int_equal(lifetime_of("{\"t\": \"a\", \"expires_in\": \"90\"}"), 90 * SECOND);
    assert_int_equal(lifetime_of("{\"t\": \"a\", \"expires_in\": -5}"), 0);
    assert_int_equal(lifetime_of("{\"t\": \"a\", \"expires_in\": 1e300}"), DAY);
    assert_int_equal(lifetime_of("{\"t\": \"a\"}"), 5 * MINUTE);
    assert_int_equal(lifetime_of("{\"t\": \"a\", \"expires_at\": \"2001-01-01T00:00:00Z\"}"), 0);
    strftime(body, sizeof(body), "{\"t\": \"a\", \"expires_at\": \"%FT%T+02:00\"}",
             gmtime(&in_an_hour_east_of_here));
    assert_in_range(lifetime_of(body), 59 * MINUTE, HOUR);
}

TEST(a_token_that_would_break_a_head_is_refused)
{
    assert_true(parse(200, "{\"t\": \"a\\r\\nX-Evil: 1\"}") < 0);
    assert_true(parse(200, "{\"t\": \"\"}") < 0);
    assert_true(parse(200, "{\"t\": 7}") < 0);
    assert_true(parse(200, "<html>") < 0);
    assert_true(parse(302, "{\"t\": \"a\"}") < 0);
}

TEST(only_a_standard_error_code_is_repeated)
{
    assert_true(parse(400, "{\"error\": \"invalid_scope\"}") < 0);
    assert_contains(error.message, "400 with invalid_scope");
    assert_true(parse(400, "{\"error\": \"the-client-secret\"}") < 0);
    assert_null(strstr(error.message, "the-client-secret"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_token_takes_its_place_in_the_format),
        cmocka_unit_test(a_lifetime_is_read_in_each_form_and_bounded),
        cmocka_unit_test(a_token_that_would_break_a_head_is_refused),
        cmocka_unit_test(only_a_standard_error_code_is_repeated),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
