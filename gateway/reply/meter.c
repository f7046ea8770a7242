/* A figure counts only at the exact place where an API puts it, so nothing that a model writes,
 * as text or as a tool's arguments, is taken for one. Streams repeat running totals: the largest
 * stands. */
#include "gateway/reply/meter.h"

#include "common/text.h"
#include "gateway/http/header.h"

#define DATA_FIELD "data:"

/* As `line_state`. Smaller values say how much of DATA_FIELD the line has matched. */
enum { LINE_DATA = sizeof(DATA_FIELD) - 1, LINE_OTHER };

enum figure { INPUT, CACHE_WRITES, CACHE_READS, TOOL_INPUT, OUTPUT, THOUGHTS, FIGURE_COUNT };
_Static_assert(FIGURE_COUNT == METER_FIGURES, "struct meter holds every figure");

enum key_index {
    USAGE,
    USAGE_METADATA,
    MESSAGE,
    RESPONSE,
    PROMPT_TOKENS,
    COMPLETION_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    CACHE_CREATION_INPUT_TOKENS,
    CACHE_READ_INPUT_TOKENS,
    PROMPT_TOKEN_COUNT,
    TOOL_USE_PROMPT_TOKEN_COUNT,
    CANDIDATES_TOKEN_COUNT,
    RESPONSE_TOKEN_COUNT,
    THOUGHTS_TOKEN_COUNT,
};

static const struct slice keys[] = {
    [USAGE] = SLICE("usage"),
    [USAGE_METADATA] = SLICE("usageMetadata"),
    [MESSAGE] = SLICE("message"),
    [RESPONSE] = SLICE("response"),
    [PROMPT_TOKENS] = SLICE("prompt_tokens"),
    [COMPLETION_TOKENS] = SLICE("completion_tokens"),
    [INPUT_TOKENS] = SLICE("input_tokens"),
    [OUTPUT_TOKENS] = SLICE("output_tokens"),
    [CACHE_CREATION_INPUT_TOKENS] = SLICE("cache_creation_input_tokens"),
    [CACHE_READ_INPUT_TOKENS] = SLICE("cache_read_input_tokens"),
    [PROMPT_TOKEN_COUNT] = SLICE("promptTokenCount"),
    [TOOL_USE_PROMPT_TOKEN_COUNT] = SLICE("toolUsePromptTokenCount"),
    [CANDIDATES_TOKEN_COUNT] = SLICE("candidatesTokenCount"),
    [RESPONSE_TOKEN_COUNT] = SLICE("responseTokenCount"),
    [THOUGHTS_TOKEN_COUNT] = SLICE("thoughtsTokenCount"),
};

static const struct field {
    enum key_index object, name;
    enum figure figure;
    bool closes; /* Embeddings report input alone. Gemini opens a stream with its input. */
} fields[] = {
    {USAGE, PROMPT_TOKENS, INPUT, true},
    {USAGE, COMPLETION_TOKENS, OUTPUT, true},
    {USAGE, INPUT_TOKENS, INPUT, true},
    {USAGE, OUTPUT_TOKENS, OUTPUT, true},
    {USAGE, CACHE_CREATION_INPUT_TOKENS, CACHE_WRITES, false},
    {USAGE, CACHE_READ_INPUT_TOKENS, CACHE_READS, false},
    {USAGE_METADATA, PROMPT_TOKEN_COUNT, INPUT, false},
    {USAGE_METADATA, TOOL_USE_PROMPT_TOKEN_COUNT, TOOL_INPUT, false},
    {USAGE_METADATA, CANDIDATES_TOKEN_COUNT, OUTPUT, true},
    {USAGE_METADATA, RESPONSE_TOKEN_COUNT, OUTPUT, true},
    {USAGE_METADATA, THOUGHTS_TOKEN_COUNT, THOUGHTS, false},
};

/* Anthropic's message_start, OpenAI's response events, and Gemini's stream as one array. */
static bool is_envelope(uint8_t step, uint8_t object)
{
    return object == USAGE ? step == MESSAGE || step == RESPONSE : step == JSON_IN_ARRAY;
}

static void on_scalar(void *context, const uint8_t *path, size_t depth, struct slice text)
{
    struct meter *meter = context;
    uint64_t value;

    if ((depth != 2 && !(depth == 3 && is_envelope(path[0], path[1]))) ||
        text_parse_uint(text, UINT32_MAX, &value) < 0)
        return;

    for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++) {
        if (field->object != path[depth - 2] || field->name != path[depth - 1])
            continue;
        if (value > meter->figures[field->figure])
            meter->figures[field->figure] = value;
        meter->seen |= field->closes && path[0] != MESSAGE;
    }
}

static const struct json_listener listener = {keys, ARRAY_LEN(keys), on_scalar};

/* WHATWG HTML §9.2.6: an event's data lines join into one value, and an empty line ends it. */
static struct slice take_field_name(struct meter *meter, struct slice input)
{
    char byte = input.ptr[0];

    if (meter->line_state == 0 && (byte == '\r' || byte == '\n')) {
        meter->scanner = (struct json_scanner){0};
    } else if (byte == DATA_FIELD[meter->line_state]) {
        meter->line_state++;
    } else {
        meter->line_state = LINE_OTHER;
        return input;
    }
    return slice_skip(input, 1);
}

static struct slice take_line(struct meter *meter, struct slice input)
{
    struct slice line, rest;
    bool ended = slice_cut(input, '\n', &line, &rest);

    if (meter->line_state == LINE_DATA)
        json_scan(&meter->scanner, slice_head(input, line.len + ended), &listener, meter);
    if (ended)
        meter->line_state = 0;
    return rest;
}

void meter_feed(struct meter *meter, struct slice input)
{
    if (meter->format == METER_EVENTS)
        while (input.len)
            input = meter->line_state < LINE_DATA ? take_field_name(meter, input)
                                                  : take_line(meter, input);
    else if (meter->format != METER_OFF)
        json_scan(&meter->scanner, input, &listener, meter);
}

void meter_feed_whole(struct meter *meter, struct slice body)
{
    /* Most replies of most providers never mention it. */
    if (meter->format != METER_OFF && memmem(body.ptr, body.len, keys[USAGE].ptr, keys[USAGE].len))
        meter_feed(meter, body);
}

void meter_end_message(struct meter *meter)
{
    struct usage total = meter_usage(meter);

    *meter = (struct meter){.format = meter->format,
                            .seen = total.seen,
                            .earlier_input = total.input_tokens,
                            .earlier_output = total.output_tokens};
}

struct usage meter_usage(const struct meter *meter)
{
    const uint64_t *figures = meter->figures;

    return (struct usage){
        .seen = meter->seen,
        .input_tokens = meter->earlier_input + figures[INPUT] + figures[CACHE_WRITES] +
                        figures[CACHE_READS] + figures[TOOL_INPUT],
        .output_tokens = meter->earlier_output + figures[OUTPUT] + figures[THOUGHTS],
    };
}

enum meter_format meter_format_of(struct slice content_type)
{
    struct slice type, parameters;

    slice_cut(content_type, ';', &type, &parameters);
    type = http_trim(type);
    if (slice_equal_nocase(type, SLICE("application/json")) ||
        slice_equal_nocase(type, SLICE("application/x-ndjson")))
        return METER_JSON;
    return slice_equal_nocase(type, SLICE("text/event-stream")) ? METER_EVENTS : METER_OFF;
}
