/* Reads what a model call has cost from its reply, as that streams by. The API says where. */
#pragma once

#include "common/config/api.h"
#include "common/wire/frame.h"
#include "gateway/json/finder.h"
#include "gateway/reply/pattern.h"

#define BYTES_PER_TOKEN 4 /* For estimates. */
#define METER_ID_MAX 128

enum reply_format {
    FORMAT_OTHER,
    FORMAT_TEXT,
    FORMAT_JSON,   /* One value, an array of them, or several in a row. */
    FORMAT_EVENTS, /* Server-sent events with JSON data. */
};

enum reply_format reply_format_of(struct slice content_type);

/* What a reply has said so far. */
struct meter_reading {
    struct token_counts tokens; /* `estimated` is for the text that no figure covers yet. */
    bool has_figures, has_input;
    bool deferred, turn_ended; /* As the API's places of those names. */
    char id[METER_ID_MAX];
};

struct meter {
    enum reply_format format;
    bool sums; /* Each JSON value is a call of its own, as in a batch's results. */

    /* Called after each event or message that had anything but text. May be NULL. */
    void (*on_news)(void *context);
    void *context;

    struct meter_reading reading;
    bool has_news, message_has_output;
    uint8_t line_state;
    bool in_event;
    struct pattern pattern;
    uint64_t text, whole_text; /* In bytes. */
    struct token_counts earlier;
    uint64_t figures[REPLY_FIGURES_END];
    uint64_t sums_at[FIGURE_PLACES_MAX]; /* Within this message. */
    struct finder finder;
};

struct meter *meter_new(const struct api *api, enum reply_format format); /* Free it. */

void meter_feed(struct meter *meter, struct slice input);

/* Whatever came before, a new JSON value starts: for the end of a WebSocket message. */
void meter_end_message(struct meter *meter);

const struct meter_reading *meter_read(struct meter *meter);

/* Starts on the next call of a WebSocket. */
void meter_clear(struct meter *meter);
