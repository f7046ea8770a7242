/* Tidying changes nothing of a clean reply, ends a head where its empty line is, and never leaves a
 * connection open for more. */
#include "gateway/http/tidy.h"
#include "tests/fuzz/property.h"

static bool check(struct slice input)
{
    AUTO(buffer_release) struct buffer storage = {0};
    static struct http_head strict, head;
    long strict_len = http_response_parse(input, 0, false, &strict);
    long len = http_response_read(input, 0, false, &head, &storage);

    if (len <= 0) {
        REQUIRE(strict_len <= 0 || http_head_has(&strict, HEADER_CONTENT_ENCODING));
        return false;
    }
    REQUIRE(memmem(input.ptr, input.len, "\r\n\r\n", 4) == input.ptr + len - 4);
    REQUIRE(buffer_len(&storage) ? !head.keep_alive : len == strict_len);
    if (strict_len > 0)
        REQUIRE(head.status == strict.status && head.framing == strict.framing &&
                head.content_length == strict.content_length);
    REQUIRE(http_response_read(slice_head(input, len - 1), 0, false, &head, &storage) == 0);
    return true;
}

static void seed(seed_sink add)
{
    add(SLICE(
        "HTTP/1.1 200 OK\r\nX-A : b\r\n c\r\nContent-Length: 2\r\ncontent-length: 2, 2\r\n\r\nhi"));
    add(SLICE("HTTP/1.1 200 OK\r\nContent-Encoding: none\r\nTransfer-Encoding: chunked\r\n\r\n"));
    add(SLICE("HTTP/1.0 404 Not Found\r\nConnection: keep-alive\r\nContent-Length: 0\r\n\r\n"));
}

const struct property tidy_property = {seed, check};
