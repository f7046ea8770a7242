/* A head gives one result however it arrives, and llhttp reads whatever is accepted the same way.
 * What is then done with an accepted head stays within its bounds. */
#include "common/base/memory.h"
#include "gateway/http/target.h"
#include "gateway/http/token.h"
#include "gateway/reply/rewrite.h"
#include "tests/fuzz/oracle.h"

static long parse(struct slice bytes, size_t seen, bool request, struct http_head *head)
{
    return request ? http_request_parse(bytes, seen, head)
                   : http_response_parse(bytes, seen, false, head);
}

static void check_cuttings(struct slice input, bool request, long whole)
{
    struct http_head head;

    for (struct cutting cutting = {0}; cutting_next(&cutting, input);) {
        struct slice rest = input;
        long result = 0;

        while (rest.len && result == 0) {
            size_t seen = input.len - rest.len;
            size_t len = seen + cutting_take(&cutting, input, &rest).len;

            result = parse(slice_head(input, len), seen, request, &head);
        }
        /* In pieces, a fault may go unnoticed until the empty line. */
        REQUIRE(result == whole || (whole < 0 && result == 0));
    }
}

static void check_against_oracle(struct slice bytes, bool request, const struct http_head *head)
{
    AUTO(reading_release) struct reading theirs = {0};
    AUTO(buffer_release) struct buffer first_line = {0}, fields = {0};
    bool bodiless = !request && head->framing == FRAMING_NONE; /* By its status. */

    if (request)
        buffer_printf(&first_line, "%.*s %.*s", SLICE_ARG(head->method), SLICE_ARG(head->target));
    else
        buffer_printf(&first_line, "%u", head->status);
    for (size_t i = 0; i < head->header_count; i++)
        buffer_printf(&fields, "%.*s:%.*s\n", SLICE_ARG(head->headers[i].name),
                      SLICE_ARG(head->headers[i].value));

    REQUIRE(oracle_read(bytes, request, &theirs));
    REQUIRE(theirs.head_complete && buffer_len(&theirs.body) == 0);
    REQUIRE(slice_equal(buffer_slice(&theirs.first_line), buffer_slice(&first_line)));
    REQUIRE(slice_equal(buffer_slice(&theirs.fields), buffer_slice(&fields)));
    REQUIRE(theirs.minor_version == head->minor_version);
    REQUIRE(theirs.content_length == head->content_length);
    REQUIRE(theirs.framing == head->framing || bodiless);
    REQUIRE(theirs.keep_alive || !head->keep_alive);
    REQUIRE(theirs.upgrade || !head->websocket);
}

static bool check_request(const struct http_head *head)
{
    AUTO(buffer_release) struct buffer query = {0};
    AUTO(free) char *storage = NULL;
    char token_storage[TOKEN_STORAGE_LEN];
    struct http_target target;
    struct slice path;
    const char *reason;

    if (http_target_parse(head, &target, &reason) < 0)
        return false;
    REQUIRE(token_find(head, target.query, token_storage).len <= HTTP_HEAD_MAX);
    token_strip_query(&query, target.query);
    REQUIRE(!strstr(buffer_string(&query), "&key=twr_"));

    storage = xmalloc(target.path.len ?: 1);
    if (http_path_normalise(target.path, storage, &path, &reason) == 0)
        REQUIRE(!memmem(path.len ? path.ptr : "", path.len, "//", 2) &&
                !memmem(path.len ? path.ptr : "", path.len, "/../", 4));
    return true;
}

static void check_response(const struct http_head *head)
{
    struct url upstream = {.tls = true, .host.name = "api.test", .port = 443, .path = SLICE("/b")};
    struct rewrite rewrite = {&upstream, SLICE("gateway"), SLICE("/proxy/p")};

    for (size_t i = 0; i < head->header_count; i++) {
        AUTO(buffer_release) struct buffer value = {0};

        rewrite_value(&value, &rewrite, &head->headers[i]);
        REQUIRE(slice_equal(buffer_slice(&value), head->headers[i].value) ||
                strstr(buffer_string(&value), "/proxy/p"));
    }
}

static bool check(struct slice input)
{
    bool request = !slice_starts_with(input, SLICE("HT"));
    struct http_head head;
    long len = parse(input, 0, request, &head);

    check_cuttings(input, request, len);
    if (len < 0)
        REQUIRE(head.fault.reason && head.fault.status);
    if (len <= 0 || (request && !check_request(&head)))
        return false;
    if (!request)
        check_response(&head);
    check_against_oracle(slice_head(input, len), request, &head);
    return true;
}

static void seed(seed_sink add)
{
    seed_from_recordings(add, "*.http");
    add(SLICE("GET /a/%2e./..;/b%2F/?key=twr_a&b HTTP/1.0\r\nConnection: keep-alive, x\r\n\r\n"));
    add(SLICE("CONNECT [::1]:443 HTTP/1.1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"));
    add(SLICE("HTTP/1.1 200 OK\r\nContent-Length: 12\r\nLocation: https://api.test/b/x\r\n\r\n"));
    add(SLICE("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
              "Link: </b/1>; title=\"<\\\"\", <//api.test/b?2>\r\n\r\n"));
    add(SLICE("HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"));
    add(SLICE("HTTP/1.0 204\r\nConnection: keep-alive\r\nEmpty:\r\n\r\n"));
    add(SLICE("HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n"));
}

const struct property head_property = {seed, check};
