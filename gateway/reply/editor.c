#include "gateway/reply/editor.h"

#include "common/base/memory.h"
#include "gateway/json/finder.h"

#define HELD_MAX ((size_t)6 * JSON_TEXT_MAX + 64) /* The longest link, all in escapes. */

struct editor {
    struct rewrite rewrite;
    bool after_key; /* Of a place, so its value is held. */
    struct buffer held;
    struct finder finder;
};

struct editor *editor_new(const struct api *api, struct rewrite rewrite)
{
    struct editor *editor = NEW(struct editor);

    editor->rewrite = rewrite;
    editor->finder.table = api->reply;
    return editor;
}

void editor_free(struct editor *editor)
{
    if (editor)
        buffer_release(&editor->held);
    free(editor);
}

/* False if the value stays. */
static bool write_changed(const struct editor *editor, const struct finding *found,
                          struct buffer *out)
{
    const struct json_reader *reader = &editor->finder.reader;

    for (size_t i = 0; found->token == JSON_TOKEN_STRING && i < found->count; i++) {
        AUTO(buffer_release) struct buffer text = {0};

        if (found->places[i]->role == REPLY_LINK && reader->len <= JSON_TEXT_MAX)
            rewrite_url(&text, &editor->rewrite, json_reader_text(reader));
        else if (found->places[i]->role != REPLY_SECRET)
            continue;

        AUTO(json_decref) json_t *value = text_to_json(buffer_slice(&text));
        AUTO(free) char *quoted = json_dumps(value, JSON_ENCODE_ANY);

        buffer_printf(out, ":%s", quoted);
        return true;
    }
    return false;
}

static bool may_change_value(const struct finder *finder)
{
    const struct json_place *place = finder->table->ending_in[finder->keys[finder->objects - 1]];

    while (place && place->role != REPLY_LINK && place->role != REPLY_SECRET)
        place = place->next;
    return place != NULL;
}

static void stop_holding(struct editor *editor, struct buffer *out)
{
    buffer_append(out, buffer_slice(&editor->held));
    buffer_clear(&editor->held);
    editor->after_key = false;
}

void editor_feed(struct editor *editor, struct slice input, struct buffer *out)
{
    struct finder *finder = &editor->finder;

    while (input.len && !finder->reader.fault) {
        struct slice before = input;
        struct finding found;

        finder_next(finder, &input, &found);
        buffer_append(editor->after_key ? &editor->held : out,
                      slice_head(before, before.len - input.len));
        if (editor->after_key && write_changed(editor, &found, out))
            buffer_clear(&editor->held);
        if (found.token || finder->reader.fault || buffer_len(&editor->held) > HELD_MAX)
            stop_holding(editor, out);
        if (found.token == JSON_TOKEN_KEY)
            editor->after_key = may_change_value(finder);
    }
    buffer_append(out, input);
}
