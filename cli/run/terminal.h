/* The command never holds the caller's terminal. It gets a private one, and bytes are relayed. */
#pragma once

#include <termios.h>

#include "cli/run/pump.h"
#include "cli/screen/screen.h"
#include "common/base/error.h"

struct terminal {
    struct pump keys; /* Closed, as is the screen, if no standard descriptor is a terminal. */
    struct answer_filter answers;
    struct screen screen;
    int inside; /* The command's end, until it is handed over; or -1. */
    int probe;  /* The same end, non-blocking. It also keeps the screen from hanging up. */
    struct termios callers_modes;
    bool is_input;    /* Standard input is the terminal. */
    bool interactive; /* So is standard output. */
    bool piped;       /* Standard output leads to a program, which may want the keys itself. */
    bool raw;
    int typed_signal; /* What the last key stood for, such as SIGINT for Ctrl-C; else 0. */
};

int terminal_open(struct terminal *terminal, int devpts, struct error *error);

/* Makes the caller's terminal raw if the command wants keys and this job is in the foreground.
 * Gives true while it waits for either of those, if no signal will announce it. */
bool terminal_take(struct terminal *terminal);
void terminal_give_back(struct terminal *terminal);

void terminal_copy_size(const struct terminal *terminal);
void terminal_relay_keys(struct terminal *terminal);
void terminal_close(struct terminal *terminal);
