#include "gateway/http/head.h"
#include "tests/unit/unit.h"

#define GET "GET / HTTP/1.1\r\nHost: a\r\n"
#define POST "POST / HTTP/1.1\r\nHost: a\r\n"

static struct http_head head;

static void accept_request(const char *text)
{
    assert_int_equal(http_request_parse(slice_of(text), 0, &head), strlen(text));
}

static void accept_response(const char *text, bool to_head_request)
{
    assert_int_equal(http_response_parse(slice_of(text), 0, to_head_request, &head), strlen(text));
}

TEST(a_request_parses_to_slices_of_its_bytes)
{
    struct slice text = SLICE("\r\nPUT /a?b HTTP/1.1\r\nhOsT:\ta \r\nX-Empty:\r\nX: caf\xe9\t!\r\n"
                              "Content-Length: 004\r\n\r\nbody");

    assert_int_equal(http_request_parse(text, 0, &head), text.len - strlen("body"));
    assert_ptr_equal(head.method.ptr, text.ptr + 2);
    assert_slice_equal(head.target, "/a?b");
    assert_int_equal(head.header_count, 4);
    assert_slice_equal(http_head_value(&head, HEADER_HOST), "a");
    assert_slice_equal(http_head_value(&head, HEADER_LINK), "");
    assert_slice_equal(head.headers[1].value, "");
    assert_slice_equal(head.headers[2].value, "caf\xe9\t!");
    assert_int_equal(head.framing, FRAMING_LENGTH);
    assert_int_equal(head.content_length, 4);
}

TEST(each_rejection_names_its_cause)
{
    const struct {
        struct slice text;
        const char *cause;
    } cases[] = {
        {SLICE(POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"), "both"},
        {SLICE(POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n"), "repeated"},
        {SLICE(POST "Content-Length: 1, 1\r\n\r\n"), "decimal"},
        {SLICE(POST "Content-Length:\r\n\r\n"), "decimal"},
        {SLICE(POST "Content-Length: +1\r\n\r\n"), "decimal"},
        {SLICE(POST "Content-Length: 0x1\r\n\r\n"), "decimal"},
        {SLICE(POST "Content-Length: 1\t\r\n\r\n"), "decimal"},
        {SLICE(POST "Content-Length: 9223372036854775808\r\n\r\n"), "decimal"},
        {SLICE(POST "Transfer-Encoding: gzip, chunked\r\n\r\n"), "alone"},
        {SLICE(POST "Transfer-Encoding: xchunked\r\n\r\n"), "alone"},
        {SLICE(POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n"), "once"},
        {SLICE("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"), "HTTP/1.0"},
        {SLICE(GET "Name : value\r\n"), "follows a header's name"},
        {SLICE(GET ": value\r\n"), "empty"},
        {SLICE(GET "No-Colon\r\n"), "colon"},
        {SLICE(GET "A: b\r\n c\r\n"), "folded"},
        {SLICE(GET "A: b\n"), "LF without CR"},
        {SLICE(GET "\n"), "LF without CR"},
        {SLICE("GET / HTTP/1.1\n"), "LF without CR"},
        {SLICE(GET "A: b\rc\r\n"), "control"},
        {SLICE(GET "A: a long value\0 with a NUL\r\n"), "control"},
        {SLICE(GET "A: a long value\x7f with a DEL\r\n"), "control"},
        {SLICE(GET "\rA"), "stray CR"},
        {SLICE(GET "Host: b\r\n\r\n"), "Host is repeated"},
        {SLICE("GET / HTTP/1.1\r\n\r\n"), "Host is missing"},
        {SLICE("get / HTTP/1.1\r\n"), "method"},
        {SLICE("PRI * HTTP/2.0\r\n"), "method"},
        {SLICE("GET  / HTTP/1.1\r\n"), "target"},
        {SLICE("GET /#a HTTP/1.1\r\n"), "percent-encoded"},
        {SLICE("CONNECT a\0.test:443 HTTP/1.1\r\n"), "target"},
        {SLICE("GET / HTTP/1.2\r\n"), "protocol"},
        {SLICE("GET / HTTP/1.1 \r\n"), "past its version"},
        {SLICE("CONNECT a:1 HTTP/1.1\r\nContent-Length: 1\r\n\r\n"), "body"},
        {SLICE("\x16\x03\x01"), "TLS"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        if (http_request_parse(cases[i].text, 0, &head) != -EBADMSG)
            fail_msg("not rejected: %.*s", SLICE_ARG(cases[i].text));
        assert_int_equal(head.fault.status, 400);
        assert_contains(head.fault.reason, cases[i].cause);
    }
}

/* Parses `start`, then `repeated` so many times, then `end`. */
static long parse_long(const char *start, const char *repeated, size_t times, const char *end)
{
    AUTO(buffer_release) struct buffer text = {0};

    buffer_append(&text, slice_of(start));
    while (times--)
        buffer_append(&text, slice_of(repeated));
    buffer_append(&text, slice_of(end));
    return http_request_parse(buffer_slice(&text), 1, &head);
}

TEST(limits_hold_to_the_byte)
{
    size_t room = HTTP_HEAD_MAX - strlen(GET "A: \r\n\r\n");

    assert_int_equal(parse_long(GET "A: ", "a", room, "\r\n\r\n"), HTTP_HEAD_MAX);
    assert_int_equal(parse_long(GET "A: ", "a", room + 1, "\r\n\r\n"), -EBADMSG);
    assert_int_equal(head.fault.status, 431);
    assert_int_equal(parse_long("GET /", "a", HTTP_HEAD_MAX, ""), -EBADMSG);
    assert_int_equal(head.fault.status, 414);
    assert_true(parse_long(GET, "A: a\r\n", HTTP_HEADERS_MAX - 1, "\r\n") > 0);
    assert_int_equal(parse_long(GET, "A: a\r\n", HTTP_HEADERS_MAX, "\r\n"), -EBADMSG);
    assert_int_equal(head.fault.status, 431);
    assert_true(parse_long(GET "Connection: ", "a,", 32, "\r\n\r\n") > 0);
    assert_int_equal(parse_long(GET "Connection: ", "a,", 33, "\r\n\r\n"), -EBADMSG);
}

TEST(keep_alive_follows_the_version_and_connection)
{
    accept_request(GET "\r\n");
    assert_true(head.keep_alive);
    accept_request(GET "Connection: a, CLOSE\r\n\r\n");
    assert_false(head.keep_alive);
    accept_request("GET / HTTP/1.0\r\n\r\n");
    assert_false(head.keep_alive);
    accept_request("GET / HTTP/1.0\r\nProxy-Connection: Keep-Alive\r\n\r\n");
    assert_true(head.keep_alive);
}

TEST(connection_makes_the_headers_that_it_names_hop_by_hop)
{
    accept_request(GET "Authorization: a\r\nConnection: connection, authorization\r\nB: b\r\n\r\n");
    assert_false(head.headers[0].hop_by_hop);
    assert_true(head.headers[1].hop_by_hop && head.headers[2].hop_by_hop);
    assert_false(head.headers[3].hop_by_hop);
}

TEST(only_a_websocket_upgrade_and_a_real_expectation_count)
{
    accept_request(GET "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n\r\n");
    assert_true(head.websocket);
    accept_request(GET "Upgrade: websocket\r\n\r\n");
    assert_false(head.websocket);
    accept_request(GET "Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n");
    assert_false(head.websocket);
    accept_request(GET "Connection: Upgrade\r\nUpgrade: websocket\r\nContent-Length: 1\r\n\r\n");
    assert_false(head.websocket);
    accept_request(POST "Expect: 100-Continue\r\nTransfer-Encoding: Chunked\r\n\r\n");
    assert_true(head.expects_continue);
    accept_request("POST / HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n");
    assert_false(head.expects_continue);
}

TEST(a_response_is_framed_by_its_status_and_its_request)
{
    accept_response("HTTP/1.1 200 All Good\r\n\r\n", false);
    assert_slice_equal(head.reason, "All Good");
    assert_true(head.framing == FRAMING_UNTIL_CLOSE && !head.keep_alive);
    accept_response("HTTP/1.1 200\r\nContent-Length: 7\r\n\r\n", true);
    assert_true(head.framing == FRAMING_NONE && head.content_length == 7 && head.keep_alive);
    accept_response("HTTP/1.1 304 \r\nTransfer-Encoding: chunked\r\n\r\n", false);
    assert_true(head.status == 304 && head.framing == FRAMING_NONE);
    accept_response("HTTP/1.1 103 Early Hints\r\n\r\n", false);
    assert_true(head.framing == FRAMING_NONE && head.keep_alive);
    accept_response("HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n", false);
    assert_true(!head.websocket && !head.keep_alive);

    assert_int_equal(http_response_parse(SLICE("HTTP/1.1 20 OK\r\n"), 0, false, &head), -EBADMSG);
    assert_int_equal(http_response_parse(SLICE("HTTP/1.1 2000\r\n"), 0, false, &head), -EBADMSG);
    assert_int_equal(http_response_parse(SLICE("SSH-2.0-x\r\n"), 0, false, &head), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_parses_to_slices_of_its_bytes),
        cmocka_unit_test(each_rejection_names_its_cause),
        cmocka_unit_test(limits_hold_to_the_byte),
        cmocka_unit_test(keep_alive_follows_the_version_and_connection),
        cmocka_unit_test(connection_makes_the_headers_that_it_names_hop_by_hop),
        cmocka_unit_test(only_a_websocket_upgrade_and_a_real_expectation_count),
        cmocka_unit_test(a_response_is_framed_by_its_status_and_its_request),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
