/* A figure counts only at the exact place where an API puts it, so nothing that a model writes, as
 * text or as a tool's arguments, is taken for one. Within a message, the values at one place add
 * up. Streams repeat running totals, so between messages the largest stands. */
#include "gateway/reply/meter.h"

#include <sys/param.h>

#include "common/base/memory.h"
#include "gateway/http/header.h"
#include "gateway/reply/events.h"

struct meter *meter_new(const struct api *api, enum reply_format format)
{
    struct meter *meter = NEW(struct meter);

    meter->format = format;
    meter->finder.table = api->reply;
    meter->finder.counted_roles = 1U << REPLY_TEXT | 1U << REPLY_WHOLE_TEXT;
    meter->finder.reader.many = true;
    return meter;
}

static void take_figure(struct meter *meter, const struct json_place *place, struct slice text)
{
    uint64_t value, *sum = &meter->sums_at[place->number];

    if (text_parse_uint(text, TOKENS_MAX, &value) < 0)
        return;
    *sum += value;
    meter->figures[place->role] = MAX(meter->figures[place->role], *sum);
    meter->reading.has_figures = meter->has_news = true;
    meter->reading.has_input |= place->role == REPLY_INPUT;
    meter->message_has_output |= place->role == REPLY_OUTPUT;
}

/* No piece of a stream is less than a token. */
static uint64_t weigh(uint64_t len)
{
    return len ? MAX(len, BYTES_PER_TOKEN) : 0;
}

static uint64_t weigh_text(const struct json_reader *reader, enum json_token token)
{
    return token == JSON_TOKEN_STRING ? weigh(reader->len) : 0;
}

static void take_value(struct meter *meter, const struct json_place *place, enum json_token token)
{
    const struct json_reader *reader = &meter->finder.reader;
    struct meter_reading *reading = &meter->reading;

    if (reply_role_is_figure(place->role) && token == JSON_TOKEN_WORD)
        take_figure(meter, place, json_reader_text(reader));
    else if (place->role == REPLY_TEXT)
        meter->text += weigh_text(reader, token);
    else if (place->role == REPLY_WHOLE_TEXT)
        meter->whole_text += weigh_text(reader, token);
    else if (place->role == REPLY_ID && token == JSON_TOKEN_STRING && reader->len < METER_ID_MAX)
        *(char *)mempcpy(reading->id, reader->text, reader->len) = '\0';
    else if (place->role == REPLY_DEFERRED)
        reading->deferred = true;
    else if (place->role == REPLY_TURN_END)
        reading->turn_ended = meter->has_news = true;
    else if (place->role == REPLY_ERROR)
        meter->has_news = true;
}

const struct meter_reading *meter_read(struct meter *meter)
{
    const uint64_t *figures = meter->figures;
    uint64_t cached = MIN(figures[REPLY_CACHED_INPUT], figures[REPLY_INPUT]);
    uint64_t text = meter->message_has_output ? 0 : MAX(meter->text, meter->whole_text);

    meter->reading.tokens = (struct token_counts){
        .input = meter->earlier.input + figures[REPLY_INPUT] - cached + figures[REPLY_MORE_INPUT],
        .cache_reads = meter->earlier.cache_reads + MAX(cached, figures[REPLY_CACHE_READS]),
        .output = meter->earlier.output + figures[REPLY_OUTPUT] + figures[REPLY_MORE_OUTPUT],
        .estimated = howmany(text, BYTES_PER_TOKEN),
    };
    return &meter->reading;
}

static void end_value(struct meter *meter)
{
    if (!meter->has_news)
        return;
    if (meter->message_has_output)
        meter->text = meter->whole_text = 0;
    meter->has_news = meter->message_has_output = false;
    memset(meter->sums_at, 0, sizeof(meter->sums_at));
    if (meter->sums) {
        meter->earlier = meter_read(meter)->tokens;
        memset(meter->figures, 0, sizeof(meter->figures));
    }
    if (meter->on_news)
        meter->on_news(meter->context);
}

/* What was found in one piece of input. */
struct sighting {
    size_t values;
    struct slice text; /* Of the last value, as written, if only its length counted. */
};

static void feed_json(struct meter *meter, struct slice input, struct sighting *seen)
{
    struct finder *finder = &meter->finder;
    struct slice before = input;

    for (struct finding found; finder_next(finder, &input, &found); before = input) {
        for (size_t i = 0; i < found.count; i++)
            take_value(meter, found.places[i], found.token);
        if (found.token == JSON_TOKEN_OBJECT_END && finder->objects == 0)
            end_value(meter);

        const char *quote = found.count && found.token == JSON_TOKEN_STRING &&
                                    found.places[0]->role == REPLY_TEXT && finder->reader.drops_text
                                ? memchr(before.ptr, '"', before.len - input.len - 1)
                                : NULL;

        seen->values += found.count;
        if (quote)
            seen->text = (struct slice){quote + 1, input.ptr - quote - 2};
    }
}

void meter_end_message(struct meter *meter)
{
    end_value(meter);
    finder_restart(&meter->finder);
}

/* Reads to the end of an event or of the input. */
static void feed_event(struct meter *meter, struct slice *input)
{
    struct slice event = *input, piece;
    bool is_from_start = !meter->in_event;
    struct sighting seen = {0};
    size_t lines = 0;

    for (meter->in_event = true; meter->in_event && input->len;) {
        enum event_piece kind = events_take(&meter->line_state, input, &piece);

        lines += kind == EVENT_DATA;
        if (kind == EVENT_DATA)
            feed_json(meter, piece, &seen);
        meter->in_event = kind != EVENT_END;
    }
    if (meter->in_event)
        return;
    meter_end_message(meter);
    if (is_from_start && lines == 1 && seen.values == 1 && seen.text.ptr)
        pattern_learn(&meter->pattern, slice_head(event, event.len - input->len), seen.text);
}

void meter_feed(struct meter *meter, struct slice input)
{
    if (meter->format == FORMAT_TEXT)
        meter->text += input.len;
    if (meter->format == FORMAT_JSON)
        feed_json(meter, input, &(struct sighting){0});

    for (uint64_t len; meter->format == FORMAT_EVENTS && input.len;) {
        if (!meter->in_event && pattern_take(&meter->pattern, &input, &len))
            meter->text += weigh(len);
        else
            feed_event(meter, &input);
    }
}

void meter_clear(struct meter *meter)
{
    meter->reading = (struct meter_reading){0};
    meter->earlier = (struct token_counts){0};
    meter->text = meter->whole_text = 0;
    memset(meter->figures, 0, sizeof(meter->figures));
}

enum reply_format reply_format_of(struct slice content_type)
{
    struct slice type = http_without_parameters(content_type);

    if (slice_equal_nocase(type, SLICE("text/event-stream")))
        return FORMAT_EVENTS;
    if (slice_equal_nocase(slice_skip(type, type.len - strlen("json")), SLICE("json")))
        return FORMAT_JSON;
    return !type.len || slice_equal_nocase(type, SLICE("text/plain")) ? FORMAT_TEXT : FORMAT_OTHER;
}
