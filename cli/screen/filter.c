/* The syntax is that of ECMA-48, sections 5.3 to 5.6. */
#include "cli/screen/filter.h"

#include "cli/screen/harmless.h"

enum { BEL = 0x07, SO = 0x0e, SI = 0x0f, CAN = 0x18, SUB = 0x1a, ESC = 0x1b, DEL = 0x7f };
enum { C1_FIRST = 0x80, NOT_ASCII = 0xa0, C1_TO_ESCAPE = 0x40 };

/* OSC, DCS, APC, PM, SOS, and the title of screen and tmux. */
#define STRING_OPENERS "]P_^Xk"
#define C1_OPENERS "\x90\x98\x9b\x9d\x9e\x9f"
#define TERMINATOR "\033\\"

/* Terminals and their plug-ins start a file transfer on seeing these: trzsz's, then ZMODEM's as
 * they show once their CAN is gone. */
static const struct slice transfer_triggers[] = {
    SLICE("RZSZ:TRANSFER:"),
    SLICE("**B000000000"),
    SLICE("receive.**B0100"),
};

static void remember(struct screen_filter *filter, char byte)
{
    memmove(filter->recent_text, filter->recent_text + 1, sizeof(filter->recent_text) - 1);
    filter->recent_text[sizeof(filter->recent_text) - 1] = byte;
}

static bool would_complete_trigger(const struct screen_filter *filter, char byte)
{
    struct slice recent = {filter->recent_text, sizeof(filter->recent_text)};

    for (size_t i = 0; i < ARRAY_LEN(transfer_triggers); i++) {
        struct slice trigger = transfer_triggers[i];

        if (trigger.ptr[trigger.len - 1] == byte &&
            slice_ends_with(recent, slice_head(trigger, trigger.len - 1)))
            return true;
    }
    return false;
}

static bool holds_trigger(struct slice sequence)
{
    for (size_t i = 0; i < ARRAY_LEN(transfer_triggers); i++)
        if (memmem(sequence.ptr, sequence.len, transfer_triggers[i].ptr, transfer_triggers[i].len))
            return true;
    return false;
}

/* A terminal that does not read UTF-8 sees the start of a sequence inside such a character. */
static bool may_open_sequence(const struct screen_filter *filter, struct slice character)
{
    for (size_t i = 1; filter->may_be_eight_bit && i < character.len; i++)
        if (strchr(C1_OPENERS, character.ptr[i]))
            return true;
    return false;
}

static void show_text(struct screen_filter *filter, struct slice bytes, struct buffer *out)
{
    if (would_complete_trigger(filter, bytes.ptr[0])) {
        buffer_append(out, SLICE(" "));
        remember(filter, ' ');
    }
    buffer_append(out, bytes);
    if (may_open_sequence(filter, bytes))
        buffer_append(out, SLICE(TERMINATOR));
    remember(filter, bytes.ptr[0]);
}

/* Of the others, ENQ makes a terminal type, and SOH and CAN open Kermit's and ZMODEM's packets. */
static void show_control(struct screen_filter *filter, unsigned code, struct buffer *out)
{
    if (code == SO || code == SI)
        filter->modes.left[LEFT_SHIFTED] = code == SO;
    if (code == '\0' || (code >= BEL && code <= SI))
        buffer_append_uint(out, code, 1);
}

static void begin_sequence(struct screen_filter *filter, bool with_c1)
{
    filter->state = IN_ESCAPE;
    filter->began_with_c1 = with_c1;
    buffer_clear(&filter->sequence);
}

static void extend_sequence(struct screen_filter *filter, struct slice bytes)
{
    if (buffer_len(&filter->sequence) <= SCREEN_MAX_SEQUENCE)
        buffer_append(&filter->sequence, bytes);
}

/* Terminals disagree on C1 controls, so what begins with one never passes. */
static void end_sequence(struct screen_filter *filter, const char *terminator, struct buffer *out)
{
    const char *sequence = buffer_string(&filter->sequence);
    struct slice whole = buffer_slice(&filter->sequence);

    filter->state = IN_TEXT;
    if (filter->began_with_c1 || whole.len > SCREEN_MAX_SEQUENCE || holds_trigger(whole) ||
        screen_modes_switch(&filter->modes, sequence, out))
        return;
    if (sequence_is_harmless(sequence) && screen_modes_note(&filter->modes, sequence))
        buffer_printf(out, "\033%s%s", sequence, terminator);
}

static void take_in_sequence(struct screen_filter *filter, char byte, struct buffer *out)
{
    bool opens = buffer_len(&filter->sequence) == 0;

    extend_sequence(filter, (struct slice){&byte, 1});
    if (opens && byte == '[')
        filter->state = IN_CSI;
    else if (opens && strchr(STRING_OPENERS, byte))
        filter->state = IN_STRING;
    else if (byte >= (filter->state == IN_CSI ? '@' : '0'))
        end_sequence(filter, "", out);
}

static void take_in_string(struct screen_filter *filter, unsigned code, struct slice bytes,
                           struct buffer *out)
{
    struct slice so_far = buffer_slice(&filter->sequence);

    if (code == BEL && so_far.ptr[0] == ']') {
        end_sequence(filter, "\a", out);
    } else if (code == '\n' && filter->began_with_c1) {
        filter->state = IN_TEXT; /* A stray byte of some other encoding costs one line at most. */
        show_control(filter, code, out);
    } else if (code == 'R' && slice_equal(so_far, SLICE("]"))) {
        filter->state = IN_TEXT; /* The Linux console's reset of colours has no terminator. */
    } else if (code >= ' ' && code != DEL && !may_open_sequence(filter, bytes)) {
        extend_sequence(filter, bytes);
    }
}

/* `code` is the character's number, or NOT_ASCII for any above the controls. */
static void take(struct screen_filter *filter, unsigned code, struct slice bytes,
                 struct buffer *out)
{
    if (filter->state == IN_STRING_END && code == '\\') {
        end_sequence(filter, TERMINATOR, out);
        return;
    }
    if (filter->state == IN_STRING_END)
        begin_sequence(filter, false);

    if (code == ESC && filter->state == IN_STRING) {
        filter->state = IN_STRING_END;
    } else if (code == ESC) {
        begin_sequence(filter, false);
    } else if (code == CAN || code == SUB) {
        filter->state = IN_TEXT;
    } else if (code >= C1_FIRST && code < NOT_ASCII) {
        begin_sequence(filter, true);
        take_in_sequence(filter, (char)(code - C1_TO_ESCAPE), out);
    } else if (filter->state == IN_STRING) {
        take_in_string(filter, code, bytes, out);
    } else if (code < ' ') {
        show_control(filter, code, out);
    } else if (filter->state == IN_TEXT || code == NOT_ASCII) {
        filter->state = IN_TEXT;
        show_text(filter, bytes, out);
    } else if (code != DEL) {
        take_in_sequence(filter, (char)code, out);
    }
}

/* RFC 3629, section 4. An overlong form could hide a control from this filter. */
static bool continues_character(const struct screen_filter *filter, uint8_t byte)
{
    uint8_t lead = filter->character_len == 1 ? filter->character[0] : 0;
    uint8_t lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;

    return byte >= lowest && byte <= highest;
}

static void continue_character(struct screen_filter *filter, uint8_t byte, struct buffer *out)
{
    uint8_t lead = filter->character[0];
    size_t len = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;

    filter->character[filter->character_len++] = (char)byte;
    if (filter->character_len < len)
        return;
    filter->character_len = 0;
    take(filter, lead == 0xc2 && byte < NOT_ASCII ? byte : NOT_ASCII,
         (struct slice){filter->character, len}, out);
}

/* It was no UTF-8 after all. It may be Latin-1, whose letters stay. */
static void give_up_character(struct screen_filter *filter, struct buffer *out)
{
    for (size_t i = 0; i < filter->character_len; i++)
        if ((uint8_t)filter->character[i] >= NOT_ASCII)
            take(filter, NOT_ASCII, (struct slice){&filter->character[i], 1}, out);
    filter->character_len = 0;
}

void screen_filter_feed(struct screen_filter *filter, struct slice printed, struct buffer *out)
{
    for (const char *at = printed.ptr; at < printed.ptr + printed.len; at++) {
        uint8_t byte = *at;

        if (filter->character_len > 0 && continues_character(filter, byte)) {
            continue_character(filter, byte, out);
            continue;
        }
        give_up_character(filter, out);
        if (byte >= 0xc2 && byte <= 0xf4)
            filter->character[filter->character_len++] = *at;
        else
            take(filter, byte < NOT_ASCII ? byte : NOT_ASCII, (struct slice){at, 1}, out);
    }
}

void screen_filter_finish(struct screen_filter *filter, struct buffer *out)
{
    give_up_character(filter, out);
    screen_modes_undo(&filter->modes, out);
    buffer_release(&filter->sequence);
    *filter = (struct screen_filter){.may_be_eight_bit = filter->may_be_eight_bit};
}
