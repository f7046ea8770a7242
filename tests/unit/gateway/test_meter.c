#include "gateway/reply/meter.h"
#include "tests/unit/unit.h"

#define MESSAGE_START                                                                              \
    "event: message_start\ndata: {\"message\":{\"content\":[],\"usage\":{\"input_tokens\":10,"     \
    "\"cache_creation_input_tokens\":200,\"cache_read_input_tokens\":3000,\"output_tokens\":1}}}"  \
    "\n\n"

static void assert_usage(const struct meter *meter, bool seen, uint64_t input, uint64_t output)
{
    struct usage usage = meter_usage(meter);

    assert_int_equal(usage.input_tokens, input);
    assert_int_equal(usage.output_tokens, output);
    assert_int_equal(usage.seen, seen);
}

static const struct meter *fed(enum meter_format format, const char *text)
{
    static struct meter meter;

    meter = (struct meter){format};
    meter_feed(&meter, slice_of(text));
    return &meter;
}

TEST(openai)
{
    assert_usage(fed(METER_JSON, "{\n \"usage\" : {\n \"prompt_tokens\" : 9,\n"
                                 "\"prompt_tokens_details\":{\"cached_tokens\":8},"
                                 "\"completion_tokens\":12\n}\n}"),
                 true, 9, 12);
    assert_usage(fed(METER_EVENTS, "data: {\"usage\":null}\n\ndata: {\"choices\":[],\"usage\":"
                                   "{\"prompt_tokens\":9,\"completion_tokens\":12}}\n\n"
                                   "data: [DONE]\n\n"),
                 true, 9, 12);
    assert_usage(fed(METER_EVENTS, "event: response.completed\ndata: {\"response\":{\"usage\":"
                                   "{\"input_tokens\":4,\"output_tokens\":5}}}\n\n"),
                 true, 4, 5);
    assert_usage(fed(METER_JSON, "{\"data\":[[0.1]],\"usage\":{\"prompt_tokens\":3}}"), true, 3, 0);
}

TEST(anthropic_counts_cached_input_and_running_totals_once)
{
    assert_usage(fed(METER_EVENTS, MESSAGE_START "data: {\"usage\":{\"output_tokens\":7}}\n\n"
                                                 "data: {\"usage\":{\"input_tokens\":10,"
                                                 "\"output_tokens\":15}}\n\n"),
                 true, 3210, 15);
}

TEST(an_aborted_stream_gives_its_figures_so_far)
{
    assert_usage(fed(METER_EVENTS, MESSAGE_START "data: {\"delta\":{\"te"), false, 3210, 1);
    assert_usage(fed(METER_JSON, "{\"usage\":{\"output_tokens\":12"), false, 0, 0);
}

TEST(gemini_counts_thoughts)
{
#define CHUNK(count)                                                                               \
    "{\"usageMetadata\":{\"promptTokenCount\":5,\"thoughtsTokenCount\":30,"                        \
    "\"candidatesTokenCount\":" #count "}}"
    assert_usage(fed(METER_JSON, "[" CHUNK(1) ",\r\n" CHUNK(4) "]"), true, 5, 34);
    assert_usage(fed(METER_EVENTS, "data: " CHUNK(1) "\r\n\r\ndata: " CHUNK(4) "\r\n\r\n"), true, 5,
                 34);
}

TEST(nothing_that_a_model_writes_is_taken_for_usage)
{
    static const char *const replies[] = {
        "{\"text\":\"\\\",\\\"usage\\\":{\\\"output_tokens\\\":9}\"}",
        "{\"content\":[{\"input\":{\"usage\":{\"output_tokens\":9}}}]}",
        "{\"metadata\":{\"usage\":{\"output_tokens\":9}}}",
        "{\"a\":\"usage\",\"b\":{\"output_tokens\":9}}",
        "[{\"usage\":{\"output_tokens\":9}}]",
        "{\"usage\":{\"output_tokens\":\"9\",\"input_tokens\":-9,\"prompt_tokens\":1e30}}",
    };

    for (size_t i = 0; i < ARRAY_LEN(replies); i++)
        assert_usage(fed(METER_JSON, replies[i]), false, 0, 0);
    assert_usage(fed(METER_EVENTS, ": {\"usage\":{\"output_tokens\":9}}\n\n"), false, 0, 0);
}

TEST(nothing_that_a_model_writes_hides_usage)
{
    assert_usage(fed(METER_JSON, "{\"a\":\"{[\\\\\",\"b\":[[[[[[{\"c\":\"]\"}]]]]]],"
                                 "\"usage\":{\"output_tokens\":9}}"),
                 true, 0, 9);
    assert_usage(fed(METER_EVENTS, "data: {\"cut\n\ndata: {\"usage\":{\"output_tokens\":9}}\n\n"),
                 true, 0, 9);
}

TEST(the_format_comes_from_the_media_type)
{
    assert_int_equal(meter_format_of(SLICE("Application/JSON ; charset=utf-8")), METER_JSON);
    assert_int_equal(meter_format_of(SLICE("text/event-stream")), METER_EVENTS);
    assert_int_equal(meter_format_of(SLICE("application/octet-stream")), METER_OFF);
    assert_usage(fed(METER_OFF, "{\"usage\":{\"output_tokens\":9}}"), false, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(openai),
        cmocka_unit_test(anthropic_counts_cached_input_and_running_totals_once),
        cmocka_unit_test(an_aborted_stream_gives_its_figures_so_far),
        cmocka_unit_test(gemini_counts_thoughts),
        cmocka_unit_test(nothing_that_a_model_writes_is_taken_for_usage),
        cmocka_unit_test(nothing_that_a_model_writes_hides_usage),
        cmocka_unit_test(the_format_comes_from_the_media_type),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
