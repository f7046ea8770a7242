#include "cli/screen/answers.h"

#include <stdbool.h>

enum { ESC = 0x1b, DEL = 0x7f, C1_LEAD = 0xc2, C1_OSC = 0x9d };

/* xterm's clipboard, iTerm2's variables and uploads, and kitty's files and clipboard. */
static bool is_private(unsigned number)
{
    return number == 52 || number == 1337 || number == 5113 || number == 5522;
}

static void follow_characters(struct answer_filter *filter, uint8_t byte)
{
    if (byte >= 0xc0)
        filter->tail_left = byte >= 0xf0 ? 3 : byte >= 0xe0 ? 2 : 1;
    else
        filter->tail_left = byte >= 0x80 && filter->tail_left > 0 ? filter->tail_left - 1 : 0;
    filter->previous = byte;
}

static bool passes(struct answer_filter *filter, uint8_t byte)
{
    bool is_c1_osc = byte == C1_OSC && (filter->tail_left == 0 || filter->previous == C1_LEAD);
    bool in_number = filter->state == IN_ANSWER_NUMBER;

    follow_characters(filter, byte);
    if (filter->state == IN_PRIVATE_ANSWER && byte >= ' ' && byte < DEL)
        return false;

    if (is_c1_osc || (filter->state == AFTER_ESCAPE && byte == ']')) {
        filter->state = IN_ANSWER_NUMBER;
        filter->number = 0;
    } else if (in_number && byte >= '0' && byte <= '9') {
        filter->number = filter->number * 10 + byte - '0';
    } else if (in_number && byte == ';' && is_private(filter->number)) {
        filter->state = IN_PRIVATE_ANSWER;
    } else {
        filter->state = byte == ESC ? AFTER_ESCAPE : AMONG_KEYS;
    }
    return true;
}

size_t answer_filter_apply(struct answer_filter *filter, char *keys, size_t len)
{
    size_t kept = 0;

    for (size_t i = 0; i < len; i++)
        if (passes(filter, keys[i]))
            keys[kept++] = keys[i];
    return kept;
}
