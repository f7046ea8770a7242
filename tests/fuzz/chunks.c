/* A chunked body gives one result however it arrives, llhttp finds the same data and the same end,
 * and encoding the data again loses nothing. */
#include "gateway/http/chunked.h"
#include "tests/fuzz/oracle.h"

#define HEAD SLICE("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n")

/* Gives the body's length with its framing, 0 if it has not ended, or -EBADMSG. */
static long decode(struct slice input, const struct cutting *cutting, struct buffer *body)
{
    struct chunk_decoder decoder = {0};

    for (struct slice rest = input; rest.len;) {
        struct slice data, piece = cutting_take(cutting, input, &rest);

        while (piece.len) {
            if (chunk_decode(&decoder, &piece, &data) < 0)
                return -EBADMSG;
            buffer_append(body, data);
            if (decoder.done)
                return input.len - rest.len - piece.len;
        }
    }
    return 0;
}

static void check_same(struct slice input, const struct cutting *cutting, long len,
                       const struct buffer *body)
{
    AUTO(buffer_release) struct buffer again = {0};

    REQUIRE(decode(input, cutting, &again) == len);
    REQUIRE(slice_equal(buffer_slice(&again), buffer_slice(body)));
}

static bool check(struct slice input)
{
    static const struct cutting whole = {SIZE_MAX};
    AUTO(buffer_release) struct buffer body = {0}, message = {0}, encoded = {0};
    AUTO(reading_release) struct reading theirs = {0};
    long len = decode(input, &whole, &body);

    for (struct cutting cutting = {0}; cutting_next(&cutting, input);)
        check_same(input, &cutting, len, &body);
    if (len <= 0)
        return false;

    buffer_append(&message, HEAD);
    buffer_append(&message, input);
    REQUIRE(oracle_read(buffer_slice(&message), true, &theirs));
    REQUIRE(theirs.message_complete && theirs.len == HEAD.len + len);
    REQUIRE(slice_equal(buffer_slice(&theirs.body), buffer_slice(&body)));

    chunk_encode(&encoded, buffer_slice(&body));
    buffer_append(&encoded, CHUNKED_LAST);
    check_same(buffer_slice(&encoded), &whole, buffer_len(&encoded), &body);
    return true;
}

static void seed(seed_sink add)
{
    add(SLICE("0\r\n\r\n"));
    add(SLICE("5\r\nhello\r\n00A\r\n0\r\n\r\nworld\r\n0\r\n\r\nGET / HTTP/1.1\r\n"));
    add(SLICE("3;name=\"a;b\";flag\r\nabc\r\n0;last\r\nChecksum: 1\r\nEmpty:\r\n\r\n"));
    add(SLICE("1\r\na\r\n0\r\nContent-Lengths: 1\r\nTransfer-Encodin: chunked\r\n\r\n"));
    add(SLICE("1\r\na\r\n0\r\nConnection: close\r\nUpgrade: a\r\n\r\n"));
    add(SLICE("7fffffffffffffff\r\nabc"));
}

const struct property chunks_property = {seed, check};
