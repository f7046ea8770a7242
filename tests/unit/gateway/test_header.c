#include "gateway/http/header.h"
#include "tests/unit/unit.h"

static struct http_header classified(const char *name)
{
    struct http_header header = {slice_of(name)};

    http_header_classify(&header);
    return header;
}

TEST(every_id_has_a_name_that_leads_to_it)
{
    struct slice name,
        names = SLICE(
            "Accept-Encoding, Authorization, Connection, Content-Encoding, Content-Length, "
            "Content-Location, Content-Type, Digest, Expect, Host, HTTP2-Settings, Keep-Alive, "
            "Link, "
            "Location, X-HTTP-Method-Override, Proxy-Authenticate, Proxy-Authorization, "
            "Proxy-Connection, Sec-WebSocket-Extensions, TE, Trailer, Transfer-Encoding, Upgrade, "
            "User-Agent, X-Api-Key, X-Goog-Api-Key, X-Goog-Upload-URL");

    for (int id = HEADER_OTHER + 1; id < HEADER_ID_COUNT; id++) {
        assert_true(http_list_next(&names, &name));

        struct http_header header = {name};
        http_header_classify(&header);
        assert_int_equal(header.id, id);
    }
    assert_false(http_list_next(&names, &name));
}

TEST(kin_share_an_id)
{
    assert_int_equal(classified("X-HTTP-Method").id, HEADER_OVERRIDE);
    assert_int_equal(classified("X-Method-Override").id, HEADER_OVERRIDE);
    assert_int_equal(classified("X-Original-URL").id, HEADER_OVERRIDE);
    assert_int_equal(classified("X-Rewrite-URL").id, HEADER_OVERRIDE);
    assert_int_equal(classified("X-Host").id, HEADER_OVERRIDE);
    assert_int_equal(classified("X-Original-Host").id, HEADER_OVERRIDE);
    assert_int_equal(classified("Content-MD5").id, HEADER_DIGEST);
    assert_int_equal(classified("Content-Digest").id, HEADER_DIGEST);
    assert_int_equal(classified("Repr-Digest").id, HEADER_DIGEST);
    assert_int_equal(classified("X-Goog-Upload-Control-URL").id, HEADER_X_GOOG_UPLOAD_URL);
}

TEST(a_look_alike_goes_no_further_and_a_vendors_header_does)
{
    assert_true(classified("X_HTTP_Method_Override").hop_by_hop);
    assert_true(classified("Transfer_Encoding").hop_by_hop);
    assert_int_equal(classified("Transfer_Encoding").id, HEADER_OTHER);
    assert_false(classified("session_id").hop_by_hop);
    assert_false(classified("anthropic-beta").hop_by_hop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_id_has_a_name_that_leads_to_it),
        cmocka_unit_test(kin_share_an_id),
        cmocka_unit_test(a_look_alike_goes_no_further_and_a_vendors_header_does),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
