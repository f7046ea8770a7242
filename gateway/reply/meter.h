/* Reads token usage from OpenAI, Anthropic and Gemini replies as they stream by. */
#pragma once

#include "gateway/reply/json_scan.h"

enum meter_format {
    METER_OFF,
    METER_JSON,     /* One value, an array of them, or several in a row. */
    METER_EVENTS,   /* Server-sent events with JSON data. */
    METER_MESSAGES, /* WebSocket messages, each of which reports a turn of its own. */
};

#define METER_FIGURES 6

/* Set `format` and zero the rest. It owns nothing. */
struct meter {
    enum meter_format format;
    bool seen;
    uint8_t line_state;
    struct json_scanner scanner;
    uint64_t figures[METER_FIGURES];
    uint64_t earlier_input, earlier_output;
};

struct usage {
    bool seen; /* A figure that covers the output was read, and not only an opening one. */
    uint64_t input_tokens, output_tokens;
};

/* The format for a Content-Type: METER_OFF if it cannot carry usage. */
enum meter_format meter_format_of(struct slice content_type);

void meter_feed(struct meter *meter, struct slice input);
void meter_feed_whole(struct meter *meter, struct slice body); /* The same, only faster. */
void meter_end_message(struct meter *meter);                   /* For METER_MESSAGES. */

/* The figures so far, so an aborted stream gives what it had reported. */
struct usage meter_usage(const struct meter *meter);
