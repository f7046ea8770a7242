#include "cli/advice.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@+"

static bool reader_is_root;

void advice_note_reader(void)
{
    reader_is_root = geteuid() == 0 && !getenv("SUDO_UID");
}

void advice_append_word(struct buffer *command, const char *word)
{
    bool plain = *word && !word[strspn(word, SHELL_SAFE)];

    buffer_printf(command, plain ? " " : " '");
    for (const char *c = word; *c; c++)
        buffer_append(command, *c == '\'' ? SLICE("'\\''") : (struct slice){c, 1});
    if (!plain)
        buffer_printf(command, "'");
}

static bool needs_sudo(const struct config *config, enum needs needs)
{
    AUTO(caller_release) struct caller self;

    caller_self(&self);
    if (reader_is_root || needs == NEEDS_NOTHING)
        return false;
    return needs == NEEDS_ROOT || !config || !user_list_has(&config->admins, &self);
}

void advice_append_command(struct buffer *out, const struct layout *layout,
                           const struct config *config, enum needs needs, const char *const *words)
{
    buffer_printf(out, needs_sudo(config, needs) ? "sudo tower" : "tower");
    if (layout->dir) {
        advice_append_word(out, "--dir");
        advice_append_word(out, layout->dir);
    }
    for (; *words; words++)
        advice_append_word(out, *words);
}
