#include "gateway/reply/events.h"

#define DATA_FIELD "data:"

/* Smaller states say how much of DATA_FIELD the line has matched. */
enum { LINE_DATA = sizeof(DATA_FIELD) - 1, LINE_OTHER };

static size_t framing_len(uint8_t *state, struct slice input)
{
    struct slice line, rest;
    size_t len = 0;

    for (; *state < LINE_DATA && len < input.len && input.ptr[len] == DATA_FIELD[*state]; len++)
        ++*state;
    if (len)
        return len;

    bool ended = slice_cut(input, '\n', &line, &rest);

    *state = ended ? 0 : LINE_OTHER;
    return line.len + ended;
}

enum event_piece events_take(uint8_t *state, struct slice *input, struct slice *piece)
{
    enum event_piece kind = EVENT_FRAMING;
    char first = input->ptr[0];
    struct slice rest;

    if (*state == 0 && (first == '\r' || first == '\n')) {
        kind = EVENT_END;
        *piece = slice_head(*input, 1);
    } else if (*state == LINE_DATA && first != '\n') {
        kind = EVENT_DATA;
        slice_cut(*input, '\n', piece, &rest);
    } else {
        *piece = slice_head(*input, framing_len(state, *input));
    }
    *input = slice_skip(*input, piece->len);
    return kind;
}
