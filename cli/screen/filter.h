/* Stands between a run and the caller's terminal. A control sequence is held until it is whole, and
 * then passes whole or not at all. So the terminal is never inside one, and never sees one that was
 * not judged in just that form. harmless.c lists what passes. */
#pragma once

#include "cli/screen/modes.h"

/* Room for a sixel image. A longer sequence is removed. */
#define SCREEN_MAX_SEQUENCE ((size_t)1 << 20)

/* Zeroed, it is ready for a terminal that reads UTF-8. */
struct screen_filter {
    bool may_be_eight_bit; /* It may take each byte from 0x80 to 0x9f for a control. */

    char character[4]; /* The start of one in UTF-8. */
    size_t character_len;

    enum { IN_TEXT, IN_ESCAPE, IN_CSI, IN_STRING, IN_STRING_END } state;
    struct buffer sequence; /* What has followed its ESC. */
    bool began_with_c1;

    char recent_text[16];
    struct screen_modes modes;
};

void screen_filter_feed(struct screen_filter *filter, struct slice printed, struct buffer *out);

/* Forgets an unfinished sequence, and undoes the modes that the run has left set. */
void screen_filter_finish(struct screen_filter *filter, struct buffer *out);
