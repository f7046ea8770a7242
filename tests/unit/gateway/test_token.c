#include <stdio.h>

#include "gateway/http/token.h"
#include "tests/unit/unit.h"

static struct http_head head;

static struct slice find(const char *headers, const char *query)
{
    static char text[2048], storage[TOKEN_STORAGE_LEN];

    snprintf(text, sizeof(text), "GET / HTTP/1.0\r\n%s\r\n\r\n", headers);
    assert_true(http_request_parse(slice_of(text), 0, &head) > 0);
    return token_find(&head, slice_of(query), storage);
}

TEST(a_token_is_found_in_each_place)
{
    static const char *const places[] = {
        "Proxy-Authorization: Basic dG93ZXI6dHdyX2E=", /* tower:twr_a */
        "Proxy-Authorization: basic dHdyX2E6",         /* twr_a: */
        "Proxy-Authorization: Basic dHdyX2E=",         /* twr_a */
        "Proxy-Authorization: Bearer twr_a",
        "Authorization: Basic dHdyX2E6eC1vYXV0aC1iYXNpYw==", /* twr_a:x-oauth-basic */
        "Authorization: bearer   twr_a",
        "Authorization: token twr_a",
        "Authorization: twr_a",
        "Authorization: AWS4-HMAC-SHA256 SignedHeaders=a,Credential=twr_a/1/r/s3/aws4_request",
        "X-Api-Key: twr_a",
        "x-goog-api-key: twr_a",
    };

    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        assert_slice_equal(find(places[i], ""), "twr_a");
        assert_true(token_in_header(&head.headers[0]));
    }
    assert_slice_equal(find("A: b", "monkey=twr_b&key=twr_a"), "twr_a");
}

TEST(a_runtime_token_is_preferred_to_the_clients_own_credential)
{
    assert_slice_equal(find("Authorization: Bearer own\r\nX-Api-Key: twr_a", "key=twr_b"), "twr_a");
    assert_false(token_in_header(&head.headers[0]));
    assert_slice_equal(find("X-Api-Key: twr_b\r\nProxy-Authorization: Bearer twr_a", ""), "twr_a");
    assert_slice_equal(find("Authorization: Bearer own", ""), "own");
}

TEST(what_is_no_credential_gives_nothing)
{
    char oversized[1024];

    snprintf(oversized, sizeof(oversized), "Authorization: Basic %0*d", 900, 0);
    assert_slice_equal(find(oversized, ""), "");
    assert_slice_equal(find("Authorization: Basic !!!!", ""), "");
    assert_slice_equal(find("Authorization: Basic Og==", ""), "");
    assert_slice_equal(find("Authorization: AWS4-HMAC-SHA256 Signature=1", "key="), "");
    assert_slice_equal(find("Cookie: twr_a", ""), "");
}

TEST(only_the_token_leaves_the_query)
{
    static const char *const cases[][2] = {
        {"key=twr_a", ""},
        {"a=%20&key=twr_a&&b&key=twr_b", "?a=%20&&b"},
        {"key=own&", "?key=own&"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(buffer_release) struct buffer out = {0};

        assert_int_equal(token_strip_query(&out, slice_of(cases[i][0])), cases[i][1][0] != '\0');
        assert_slice_equal(buffer_slice(&out), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_found_in_each_place),
        cmocka_unit_test(a_runtime_token_is_preferred_to_the_clients_own_credential),
        cmocka_unit_test(what_is_no_credential_gives_nothing),
        cmocka_unit_test(only_the_token_leaves_the_query),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
