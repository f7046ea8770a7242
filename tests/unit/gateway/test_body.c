#include "gateway/io/body.h"

#include <sys/socket.h>

#include "tests/unit/unit.h"

struct reading {
    struct stream stream;
    struct body body;
    struct buffer data;
    int peer;
};

static void begin(struct reading *reading, enum http_framing framing, uint64_t length)
{
    static struct http_head head;
    int pair[2];

    head.framing = framing;
    head.content_length = length;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    *reading =
        (struct reading){.stream.watch.fd = pair[0], .body = body_of(&head), .peer = pair[1]};
}

/* An empty slice stands for the end of the stream. Takes one byte at a time. */
static int feed(struct reading *reading, struct slice bytes)
{
    struct slice data;
    int status;

    if (bytes.len)
        assert_int_equal(write(reading->peer, bytes.ptr, bytes.len), bytes.len);
    else
        shutdown(reading->peer, SHUT_WR);
    reading->stream.watch.readable = true;
    while ((status = body_peek(&reading->body, &reading->stream, &data)) > 0) {
        buffer_append(&reading->data, slice_head(data, 1));
        body_consume(&reading->body, &reading->stream, 1);
    }
    return status;
}

static void end(struct reading *reading)
{
    stream_close(&reading->stream);
    buffer_release(&reading->data);
    close(reading->peer);
}

static void check_every_split(enum http_framing framing, struct slice message)
{
    for (size_t split = 1; split < message.len - strlen("NEXT"); split++) {
        struct reading reading;

        begin(&reading, framing, 5);
        assert_int_equal(feed(&reading, slice_head(message, split)), -EAGAIN);
        assert_int_equal(feed(&reading, slice_skip(message, split)), 0);
        assert_slice_equal(buffer_slice(&reading.data), "hello");
        assert_slice_equal(buffer_slice(&reading.stream.in), "NEXT");
        assert_int_equal(reading.body.len, 5);
        end(&reading);
    }
}

TEST(a_body_ends_where_the_next_head_begins_at_every_split)
{
    check_every_split(FRAMING_LENGTH, SLICE("helloNEXT"));
    check_every_split(FRAMING_CHUNKED, SLICE("2\r\nhe\r\n3;x\r\nllo\r\n0\r\nA: b\r\n\r\nNEXT"));
}

TEST(only_a_body_without_framing_may_end_with_its_stream)
{
    for (enum http_framing framing = FRAMING_LENGTH; framing <= FRAMING_UNTIL_CLOSE; framing++) {
        struct reading reading;

        begin(&reading, framing, 100);
        assert_int_equal(feed(&reading, SLICE("2\r\nab\r\n")), -EAGAIN);
        assert_int_equal(feed(&reading, SLICE("")),
                         framing == FRAMING_UNTIL_CLOSE ? 0 : -ECONNRESET);
        end(&reading);
    }
}

static bool discards(const char *chunks)
{
    struct reading reading;

    begin(&reading, FRAMING_CHUNKED, 0);
    buffer_append(&reading.stream.in, slice_of(chunks));

    bool whole = body_discard(&reading.body, &reading.stream);

    end(&reading);
    return whole;
}

TEST(a_body_is_discarded_only_if_it_is_whole_and_sound)
{
    assert_true(discards("2\r\nab\r\n0\r\n\r\n"));
    assert_false(discards("2\r\nab\r\n0\r\n"));
    assert_false(discards("2\r\nabc\r\n0\r\n\r\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_body_ends_where_the_next_head_begins_at_every_split),
        cmocka_unit_test(only_a_body_without_framing_may_end_with_its_stream),
        cmocka_unit_test(a_body_is_discarded_only_if_it_is_whole_and_sound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
