/* What a run has set in the terminal that would outlast it: what keys, the mouse and a paste send,
 * and how text is drawn. A `sequence` lacks its ESC and its terminator. */
#pragma once

#include "common/base/buffer.h"

#define KEYBOARD_STACK_SIZE 16

enum leftover {
    LEFT_KEYPAD,
    LEFT_ATTRIBUTES,
    LEFT_LINK,
    LEFT_SHIFTED,
    LEFT_CHARACTER_SET,
    LEFT_MARGINS,
    LEFT_CURSOR_SHAPE,
    LEFT_POINTER_SHAPE,
    LEFT_PALETTE,
    LEFT_FOREGROUND,
    LEFT_BACKGROUND,
    LEFT_CURSOR_COLOUR,
    LEFTOVER_COUNT
};

/* Zeroed, nothing is set. */
struct screen_modes {
    uint64_t switched; /* A bit for each mode that is not as a terminal starts. */
    bool left[LEFTOVER_COUNT];
    unsigned other_keys; /* The level of modifyOtherKeys. */

    /* Kitty's protocol has a stack for the main screen and one for the alternate. */
    struct keyboard_stack {
        uint8_t flags[1 + KEYBOARD_STACK_SIZE];
        unsigned depth;
    } keyboards[2];
};

/* If the sequence sets or resets modes, writes it out with only the harmless ones, and gives true.
 */
bool screen_modes_switch(struct screen_modes *modes, const char *sequence, struct buffer *out);

/* Follows another harmless sequence. False if it must not pass, since it could not be undone. */
bool screen_modes_note(struct screen_modes *modes, const char *sequence);

/* For when the caller's shell has the terminal, and for when a stopped run gets it back. */
void screen_modes_undo(const struct screen_modes *modes, struct buffer *out);
void screen_modes_redo(const struct screen_modes *modes, struct buffer *out);
