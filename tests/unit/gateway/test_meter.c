#include "gateway/reply/meter.h"
#include "tests/unit/gateway/presets.h"
#include "tests/unit/unit.h"

#define MESSAGE_START                                                                              \
    "event: message_start\ndata: {\"message\":{\"content\":[],\"usage\":{\"input_tokens\":10,"     \
    "\"cache_creation_input_tokens\":200,\"cache_read_input_tokens\":3000,\"output_tokens\":1}}}"  \
    "\n\n"

static void assert_usage(const struct meter_reading *read, uint64_t input, uint64_t cache_reads,
                         uint64_t output, uint64_t estimated)
{
    assert_int_equal(read->tokens.input, input);
    assert_int_equal(read->tokens.cache_reads, cache_reads);
    assert_int_equal(read->tokens.output, output);
    assert_int_equal(read->tokens.estimated, estimated);
}

static const struct meter_reading *fed(const char *preset, const char *text)
{
    static struct meter_reading read;
    AUTO(free)
    struct meter *meter =
        meter_new(api_of_preset(preset), strchr("{[", *text) ? FORMAT_JSON : FORMAT_EVENTS);

    meter_feed(meter, slice_of(text));
    read = *meter_read(meter);
    return &read;
}

TEST(openai)
{
    assert_usage(fed("openai", "{\n \"usage\" : {\n \"prompt_tokens\" : 9,\n"
                               "\"prompt_tokens_details\":{\"cached_tokens\":8},"
                               "\"completion_tokens\":12\n}\n}"),
                 1, 8, 12, 0);
    assert_usage(fed("openai",
                     "data: {\"usage\":null,\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n"
                     "data: {\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":12}}\n\n"
                     "data: [DONE]\n\n"),
                 9, 0, 12, 0);
    assert_usage(fed("openai", "event: response.completed\ndata: {\"response\":{\"usage\":"
                               "{\"input_tokens\":4,\"output_tokens\":5}}}\n\n"),
                 4, 0, 5, 0);
}

TEST(anthropic_counts_cached_input_and_running_totals_once)
{
    assert_usage(fed("anthropic", MESSAGE_START
                     "data: {\"usage\":{\"output_tokens\":7}}\n\n"
                     "data: {\"usage\":{\"input_tokens\":10,\"output_tokens\":15}}\n\n"),
                 210, 3000, 15, 0);
}

TEST(an_aborted_stream_gives_its_figures_so_far)
{
    assert_usage(fed("anthropic", MESSAGE_START "data: {\"delta\":{\"text\":\"two more\"}}\n\n"
                                                "data: {\"delta\":{\"te"),
                 210, 3000, 1, 2);
    assert_false(fed("anthropic", "{\"usage\":{\"output_tokens\":12")->has_figures);
}

TEST(events_of_one_shape_weigh_the_same_and_cannot_hide_a_figure)
{
#define DELTA(text) "event: delta\ndata: {\"delta\":{\"text\":\"" text "\"}}\n\n"
    assert_usage(fed("anthropic", DELTA("12345678") DELTA("123456\\n\\\"") DELTA("1234567\\u0041")
                                      DELTA("a") DELTA("")),
                 0, 0, 0, 7);
    assert_usage(fed("anthropic", DELTA("1234") DELTA("1234")
                                      DELTA("\"},\"usage\":{\"output_tokens\":9,\"text\":\"")),
                 0, 0, 9, 0);
    assert_usage(fed("anthropic",
                     "data: {\"usage\":{\"output_tokens\":1},\"delta\":{\"text\":\"a\"}}\n\n"
                     "data: {\"usage\":{\"output_tokens\":2},\"delta\":{\"text\":\"a\"}}\n\n"),
                 0, 0, 2, 0);
}

TEST(gemini_counts_thoughts)
{
#define CHUNK(count)                                                                               \
    "{\"usageMetadata\":{\"promptTokenCount\":5,\"thoughtsTokenCount\":30,"                        \
    "\"candidatesTokenCount\":" #count "}}"
    assert_usage(fed("gemini", "[" CHUNK(1) ",\r\n" CHUNK(4) "]"), 5, 0, 34, 0);
    assert_usage(fed("gemini", "data: " CHUNK(1) "\r\n\r\ndata: " CHUNK(4) "\r\n\r\n"), 5, 0, 34,
                 0);
}

TEST(nothing_that_a_model_writes_is_taken_for_usage)
{
    static const char *const replies[] = {
        "{\"text\":\"\\\",\\\"usage\\\":{\\\"output_tokens\\\":9}\"}",
        "{\"content\":[{\"input\":{\"usage\":{\"output_tokens\":9}}}]}",
        "{\"metadata\":{\"usage\":{\"output_tokens\":9}}}",
        "{\"a\":\"usage\",\"b\":{\"output_tokens\":9}}",
        "{\"usage\":{\"output_tokens\":\"9\",\"input_tokens\":-9,\"prompt_tokens\":1e30}}",
        ": {\"usage\":{\"output_tokens\":9}}\n\n",
    };

    for (size_t i = 0; i < ARRAY_LEN(replies); i++)
        assert_false(fed("plain", replies[i])->has_figures);
}

TEST(nothing_that_a_model_writes_hides_usage)
{
    AUTO(buffer_release) struct buffer deep = {0};

    buffer_printf(&deep, "{\"a\":\"{[\\\\\xff\",\"a\":NaN,\"b\":");
    for (int i = 0; i < 4 * JSON_DEPTH_MAX; i++)
        buffer_printf(&deep, i < 2 * JSON_DEPTH_MAX ? "{\"]\":[" : "],\"}\":1}");
    buffer_printf(&deep, ",\"usage\":{\"output_tokens\":9}}");
    assert_usage(fed("anthropic", buffer_string(&deep)), 0, 0, 9, 0);
    assert_usage(fed("anthropic", "data: {\"cut\n\ndata: {\"usage\":{\"output_tokens\":9}}\n\n"), 0,
                 0, 9, 0);
}

TEST(the_format_comes_from_the_media_type)
{
    assert_int_equal(reply_format_of(SLICE("Application/JSON ; charset=utf-8")), FORMAT_JSON);
    assert_int_equal(reply_format_of(SLICE("application/x-ndjson")), FORMAT_JSON);
    assert_int_equal(reply_format_of(SLICE("text/event-stream")), FORMAT_EVENTS);
    assert_int_equal(reply_format_of(SLICE("application/octet-stream")), FORMAT_OTHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(openai),
        cmocka_unit_test(anthropic_counts_cached_input_and_running_totals_once),
        cmocka_unit_test(an_aborted_stream_gives_its_figures_so_far),
        cmocka_unit_test(events_of_one_shape_weigh_the_same_and_cannot_hide_a_figure),
        cmocka_unit_test(gemini_counts_thoughts),
        cmocka_unit_test(nothing_that_a_model_writes_is_taken_for_usage),
        cmocka_unit_test(nothing_that_a_model_writes_hides_usage),
        cmocka_unit_test(the_format_comes_from_the_media_type),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
