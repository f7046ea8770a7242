#include "cli/screen/modes.h"

#include <sys/param.h>

#define CSI "\033["
#define OSC(text) "\033]" text "\033\\"
#define BIT(index) (UINT64_C(1) << (index))

/* The first three of `known_modes`. */
#define ALTERNATE_SCREENS UINT64_C(7)

static const struct mode {
    const char *name;
    bool starts_on;
} known_modes[] = {
    /* clang-format off */
    {"?1049"}, {"?1047"}, {"?47"}, {"?1048"},           /* The alternate screen */
    {"?1"}, {"?66"}, {"?9001"},                         /* Cursor keys, keypad, Windows' keys */
    {"?9"}, {"?1000"}, {"?1002"}, {"?1003"}, {"?1007"}, /* The mouse */
    {"?1005"}, {"?1006"}, {"?1015"}, {"?1016"},         /* Its encodings */
    {"?1004"}, {"?2031"}, {"?2048"},                    /* News of focus, colours and size */
    {"?2004"},                                          /* Bracketed paste */
    {"?2026"}, {"?2027"},                               /* Synchronized output, graphemes */
    {"?25", true}, {"?12"},                             /* The cursor shows, and blinks */
    {"?7", true}, {"?45"}, {"4"},                       /* Wrapping, and insertion */
    {"?5"}, {"?6"}, {"?69"},                            /* Reverse video, origin, side margins */
    /* clang-format on */
};

/* A sequence with the prefix sets it, unless the rest is one of `resetting`. */
static const struct {
    const char *prefix, *suffix;
    const char *resetting[3];
    const char *undo;
} leftovers[LEFTOVER_COUNT] = {
    [LEFT_KEYPAD] = {.undo = "\033>"},
    [LEFT_SHIFTED] = {.undo = "\017"},
    [LEFT_ATTRIBUTES] = {"[", "m", {"", "0", "00"}, CSI "m"},
    [LEFT_LINK] = {"]8;", "", {";"}, OSC("8;;")},
    [LEFT_CHARACTER_SET] = {"(", "", {"B"}, "\033(B"},
    /* Resetting the margins moves the cursor. */
    [LEFT_MARGINS] = {"[", "r", {""}, "\0337" CSI "r\0338"},
    [LEFT_CURSOR_SHAPE] = {"[", " q", {"", "0"}, CSI "0 q"},
    [LEFT_POINTER_SHAPE] = {"]22;", "", {"", "default"}, OSC("22;")},
    [LEFT_PALETTE] = {.undo = OSC("104")},
    [LEFT_FOREGROUND] = {.undo = OSC("110")},
    [LEFT_BACKGROUND] = {.undo = OSC("111")},
    [LEFT_CURSOR_COLOUR] = {.undo = OSC("112")},
};

static bool is_on_alternate_screen(const struct screen_modes *modes)
{
    return modes->switched & ALTERNATE_SCREENS;
}

/* Gives whether the mode is a known one. */
static bool switch_mode(struct screen_modes *modes, bool private, struct slice number, bool on)
{
    for (size_t i = 0; i < ARRAY_LEN(known_modes); i++) {
        const char *name = known_modes[i].name;

        if ((name[0] == '?') != private || !slice_equal(slice_of(name + private), number))
            continue;
        modes->switched &= BIT(i) & ALTERNATE_SCREENS ? ~ALTERNATE_SCREENS : ~BIT(i);
        if (on != known_modes[i].starts_on)
            modes->switched |= BIT(i);
        return true;
    }
    return false;
}

bool screen_modes_switch(struct screen_modes *modes, const char *sequence, struct buffer *out)
{
    struct slice whole = slice_of(sequence), number;
    char final = sequence[whole.len - 1];

    if (sequence[0] != '[' || (final != 'h' && final != 'l'))
        return false;

    bool private = sequence[1] == '?';
    struct slice rest = slice_skip(slice_head(whole, whole.len - 1), 1 + private);
    size_t kept = 0;

    while (rest.len > 0) {
        slice_cut(rest, ';', &number, &rest);
        if (switch_mode(modes, private, number, final == 'h'))
            buffer_printf(out, "%s%.*s", kept++ ? ";" : private ? CSI "?" : CSI, SLICE_ARG(number));
    }
    if (kept > 0)
        buffer_printf(out, "%c", final);
    return true;
}

static bool note_keyboard(struct keyboard_stack *stack, const char *parameters)
{
    char *end;
    unsigned number = strtoul(parameters + 1, &end, 10);
    uint8_t *flags = &stack->flags[stack->depth];

    if (parameters[0] == '>' && stack->depth == KEYBOARD_STACK_SIZE)
        return false;
    if (parameters[0] == '>')
        stack->flags[++stack->depth] = number;
    else if (parameters[0] == '<')
        stack->depth -= MIN(number ?: 1, stack->depth);
    else if (parameters[0] == '=')
        *flags = !strcmp(end, ";2u")   ? *flags | number
                 : !strcmp(end, ";3u") ? *flags & ~number
                                       : number;
    return true;
}

/* OSC 4 is the palette, and 10 to 12 the next three leftovers. 100 more resets each. */
static void note_colour(struct screen_modes *modes, const char *sequence)
{
    char *rest;
    unsigned long number = strtoul(sequence + 1, &rest, 10), colour = number % 100;
    bool *left = colour == 4                    ? &modes->left[LEFT_PALETTE]
                 : colour >= 10 && colour <= 12 ? &modes->left[LEFT_FOREGROUND + colour - 10]
                                                : NULL;

    if (left && number > 100 && strlen(rest) <= 1)
        *left = false;
    else if (left && number < 100 && rest[strspn(rest, "0123456789;?")])
        *left = true;
}

static void note_leftovers(struct screen_modes *modes, struct slice sequence)
{
    for (enum leftover each = 0; each < LEFTOVER_COUNT; each++) {
        struct slice prefix = slice_of(leftovers[each].prefix);
        struct slice suffix = slice_of(leftovers[each].suffix);

        if (!prefix.len || !slice_starts_with(sequence, prefix) ||
            !slice_ends_with(sequence, suffix))
            continue;

        struct slice rest = slice_skip(slice_head(sequence, sequence.len - suffix.len), prefix.len);
        modes->left[each] = true;
        for (size_t i = 0; i < ARRAY_LEN(leftovers[each].resetting); i++)
            if (leftovers[each].resetting[i] &&
                slice_equal(rest, slice_of(leftovers[each].resetting[i])))
                modes->left[each] = false;
    }
}

bool screen_modes_note(struct screen_modes *modes, const char *sequence)
{
    struct slice whole = slice_of(sequence);
    char final = sequence[whole.len - 1];
    bool is_private = sequence[0] == '[' && strchr("<=>?", sequence[1]);

    if (is_private && final == 'u')
        return note_keyboard(&modes->keyboards[is_on_alternate_screen(modes)], sequence + 1);
    if (slice_starts_with(whole, SLICE("[>4")) && final == 'm')
        modes->other_keys = sequence[3] == ';' ? strtoul(sequence + 4, NULL, 10) : 0;
    else if (whole.len == 1 && (final == '=' || final == '>'))
        modes->left[LEFT_KEYPAD] = final == '=';
    else if (sequence[0] == ']')
        note_colour(modes, sequence);
    if (!is_private)
        note_leftovers(modes, whole);
    return true;
}

static void undo_keyboard(const struct keyboard_stack *stack, struct buffer *out)
{
    if (stack->depth > 0)
        buffer_printf(out, CSI "<%uu", stack->depth);
    if (stack->flags[0])
        buffer_append(out, SLICE(CSI "=0u"));
}

static void redo_keyboard(const struct keyboard_stack *stack, struct buffer *out)
{
    if (stack->flags[0])
        buffer_printf(out, CSI "=%uu", stack->flags[0]);
    for (unsigned i = 1; i <= stack->depth; i++)
        buffer_printf(out, CSI ">%uu", stack->flags[i]);
}

static void write_switches(uint64_t switched, bool undoing, struct buffer *out)
{
    for (size_t i = 0; i < ARRAY_LEN(known_modes); i++)
        if (switched & BIT(i))
            buffer_printf(out, CSI "%s%c", known_modes[i].name,
                          known_modes[i].starts_on == undoing ? 'h' : 'l');
}

void screen_modes_undo(const struct screen_modes *modes, struct buffer *out)
{
    const struct keyboard_stack *alternate = &modes->keyboards[1];
    uint64_t switched = modes->switched;

    /* The next full-screen program would inherit that screen's stack. */
    if (!is_on_alternate_screen(modes) && (alternate->depth > 0 || alternate->flags[0])) {
        write_switches(BIT(0), false, out);
        switched |= BIT(0);
    }
    undo_keyboard(alternate, out);
    write_switches(switched, true, out);
    undo_keyboard(&modes->keyboards[0], out);
    if (modes->other_keys)
        buffer_append(out, SLICE(CSI ">4m"));
    for (enum leftover each = 0; each < LEFTOVER_COUNT; each++)
        if (modes->left[each])
            buffer_append(out, slice_of(leftovers[each].undo));
}

/* A program draws its screen anew when it continues, but takes its keys for granted. */
void screen_modes_redo(const struct screen_modes *modes, struct buffer *out)
{
    redo_keyboard(&modes->keyboards[0], out);
    write_switches(modes->switched, false, out);
    if (is_on_alternate_screen(modes))
        redo_keyboard(&modes->keyboards[1], out);
    if (modes->other_keys)
        buffer_printf(out, CSI ">4;%um", modes->other_keys);
    if (modes->left[LEFT_KEYPAD])
        buffer_append(out, SLICE("\033="));
}
