#define ZLIB_CONST
#include <zlib.h>

#include "gateway/reply/filter.h"
#include "tests/unit/gateway/presets.h"
#include "tests/unit/unit.h"

#define OK "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
#define GZIPPED OK "Content-Encoding: GZIP\r\n\r\n"
#define UPGRADED "HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n"

static struct reply_filter filter;
static struct buffer out;
static struct error error;

static int clean_up(void **state)
{
    (void)state;
    reply_filter_release(&filter);
    buffer_release(&out);
    return 0;
}

static int begin(const char *head_text, bool redact)
{
    AUTO(mask_unref) struct mask *mask = redact ? mask_new(&SLICE("sk-key"), 1) : NULL;
    struct http_head head;

    clean_up(NULL);
    assert_true(http_response_parse(slice_of(head_text), 0, false, &head) > 0);
    return reply_filter_begin(&filter, &head,
                              &(struct filter_plan){mask, api_of_preset("plain"), true}, &error);
}

static int feed(struct slice input)
{
    return reply_filter_feed(&filter, &input, &out);
}

static void append_gzip(struct buffer *packed, struct slice text, int flush)
{
    z_stream stream = {.next_in = (const Bytef *)text.ptr,
                       .avail_in = text.len,
                       .next_out = (Bytef *)buffer_reserve(packed, 1 << 16),
                       .avail_out = 1 << 16};

    assert_int_equal(deflateInit2(&stream, 9, Z_DEFLATED, MAX_WBITS + 16, 8, 0), Z_OK);
    assert_true(deflate(&stream, flush) >= 0 && stream.avail_in == 0);
    buffer_commit(packed, stream.total_out);
    deflateEnd(&stream);
}

TEST(gzip_is_metered_and_masked_across_members)
{
    AUTO(buffer_release) struct buffer packed = {0};

    append_gzip(&packed, SLICE("{\"usage\":{\"output_tokens\":3},\"a\":\"sk-"), Z_FINISH);
    append_gzip(&packed, SLICE("key\"}"), Z_FINISH);
    assert_int_equal(begin(GZIPPED, true), 0);
    assert_true(filter.rewrites);
    assert_int_equal(feed(buffer_slice(&packed)), 0);
    assert_int_equal(reply_filter_end(&filter, &out), 0);
    assert_slice_equal(buffer_slice(&out), "{\"usage\":{\"output_tokens\":3},\"a\":\"******\"}");
    assert_int_equal(meter_read(filter.meter)->tokens.output, 3);
}

TEST(a_flushed_event_comes_out_at_once_and_a_cut_stream_is_an_error)
{
    AUTO(buffer_release) struct buffer packed = {0};

    append_gzip(&packed, SLICE("data: 1\n\n"), Z_SYNC_FLUSH);
    begin(GZIPPED, true);
    assert_int_equal(feed(buffer_slice(&packed)), 0);
    assert_slice_equal(buffer_slice(&out), "data: 1\n\n");
    assert_int_equal(reply_filter_end(&filter, &out), -EBADMSG);

    begin(GZIPPED, true);
    assert_int_equal(feed(SLICE("sk-key, not gzip")), -EBADMSG);
    assert_int_equal(buffer_len(&out), 0);
}

TEST(a_bomb_inflates_a_step_at_a_time)
{
    static char zeros[8 << 20];
    AUTO(buffer_release) struct buffer packed = {0};
    size_t total = 0;
    int more;

    append_gzip(&packed, (struct slice){zeros, sizeof(zeros)}, Z_FINISH);
    begin(GZIPPED, true);
    struct slice input = buffer_slice(&packed);
    do {
        more = reply_filter_feed(&filter, &input, &out);
        assert_true(more >= 0 && buffer_len(&out) <= FILTER_STEP_MAX);
        total += buffer_len(&out);
        buffer_clear(&out);
    } while (more);
    assert_int_equal(total, sizeof(zeros));
    assert_int_equal(reply_filter_end(&filter, &out), 0);
}

TEST(a_coding_that_would_hide_the_credential_is_named)
{
    assert_int_equal(begin(OK "Content-Encoding: br\r\n\r\n", true), -ENOTSUP);
    assert_contains(error.message, "\"br\"");
    assert_int_equal(begin(OK "Content-Encoding: gzip\r\nContent-Encoding: gzip\r\n\r\n", true),
                     -ENOTSUP);
    assert_int_equal(begin(OK "Content-Encoding: sk-key\r\n\r\n", true), -ENOTSUP);
    assert_contains(error.message, "\"******\"");
    assert_int_equal(begin(UPGRADED "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n", true),
                     -ENOTSUP);

    assert_int_equal(begin(OK "Content-Encoding: identity\r\n\r\n", true), 0);
    assert_int_equal(begin("HTTP/1.1 304 Same\r\nContent-Encoding: br\r\n\r\n", true), 0);
    assert_int_equal(begin(OK "Content-Encoding: br\r\n\r\n", false), 0);
    assert_int_equal(
        begin("HTTP/1.1 200 OK\r\nContent-Type: image/png\r\nContent-Encoding: gzip\r\n\r\n",
              false),
        0);
    assert_false(filter.rewrites);
}

TEST(whole_websocket_messages_are_metered_and_keep_their_frames)
{
#define TURN "\x81\x3b{\"response\":{\"usage\":{\"input_tokens\":2,\"output_tokens\":3}}}"
    begin(UPGRADED "\r\n", true);
    assert_int_equal(feed(SLICE(TURN "\x81\x08sk-key s" TURN)), 0);
    assert_slice_equal(buffer_slice(&out), TURN "\x81\x08****** s" TURN);
    assert_int_equal(meter_read(filter.meter)->tokens.input, 2);
    assert_int_equal(meter_read(filter.meter)->tokens.output, 3);
}

TEST(a_credential_is_masked_across_websocket_fragments)
{
    begin(UPGRADED "\r\n", true);
    assert_int_equal(feed(SLICE("\x01\x04 sk-\x89\x01!\x80\x03key")), 0);
    assert_slice_equal(buffer_slice(&out), "\x01\x01 \x89\x01!\x80\x06******");
}

TEST(a_websocket_frame_that_cannot_be_read_is_an_error)
{
    const struct slice frames[] = {SLICE("\xc1\x01z"), SLICE("\x81\x81mask!"), SLICE("\x80\x01z")};

    for (size_t i = 0; i < ARRAY_LEN(frames); i++) {
        begin(UPGRADED "\r\n", true);
        assert_int_equal(feed(frames[i]), -EBADMSG);
        assert_int_equal(buffer_len(&out), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gzip_is_metered_and_masked_across_members),
        cmocka_unit_test(a_flushed_event_comes_out_at_once_and_a_cut_stream_is_an_error),
        cmocka_unit_test(a_bomb_inflates_a_step_at_a_time),
        cmocka_unit_test(a_coding_that_would_hide_the_credential_is_named),
        cmocka_unit_test(whole_websocket_messages_are_metered_and_keep_their_frames),
        cmocka_unit_test(a_credential_is_masked_across_websocket_fragments),
        cmocka_unit_test(a_websocket_frame_that_cannot_be_read_is_an_error),
    };

    return cmocka_run_group_tests(tests, NULL, clean_up);
}
