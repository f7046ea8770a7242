#include "cli/base/advice.h"

#include "common/base/text.h"

static bool reader_is_root;

void advice_note_reader(void)
{
    reader_is_root = geteuid() == 0 && !getenv("SUDO_UID");
}

void advice_append_word(struct buffer *command, const char *word)
{
    buffer_append(command, SLICE(" "));
    text_quote(command, word);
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
