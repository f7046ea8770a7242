/* Commands for a person to paste. */
#pragma once

#include "common/config/config.h"

enum needs { NEEDS_NOTHING, NEEDS_ADMIN, NEEDS_ROOT };

/* For main(), before any command changes its user. */
void advice_note_reader(void);

/* Appends a space and the word, quoted for a shell if need be. The runtime chose some words. */
void advice_append_word(struct buffer *command, const char *word);

/* Appends a `tower` command for this instance, with sudo if the reader needs it. Without `config`
 * nobody counts as an admin. */
#define ADVISE(out, layout, config, needs, ...)                                                    \
    advice_append_command(out, layout, config, needs, (const char *const[]){__VA_ARGS__, NULL})
void advice_append_command(struct buffer *out, const struct layout *layout,
                           const struct config *config, enum needs needs, const char *const *words);
