/* Any reply is searched for result.tools, since an answer may come on another request's stream. A
 * tool is held until it ends, and the commas between tools are written afresh. */
#include "gateway/reply/tool_list.h"

#include "common/base/glob.h"
#include "common/base/memory.h"
#include "gateway/json/reader.h"
#include "gateway/reply/events.h"

#define TOOL_MAX ((size_t)4 * 1024 * 1024)

/* Depths within one message. */
enum { IN_MESSAGE = 1, IN_RESULT, IN_LIST, IN_TOOL };

struct tool_list {
    struct slice shown, hidden;
    bool in_events;
    uint8_t line_state;

    bool in_batch, in_list;
    bool at_key[IN_TOOL + 1]; /* Whether the key at that depth is the one that leads on. */
    bool is_allowed, has_written;
    struct buffer tool;
    struct json_reader reader;
};

struct tool_list *tool_list_new(struct slice shown, struct slice hidden, bool in_events)
{
    struct tool_list *list = NEW(struct tool_list);

    *list = (struct tool_list){shown, hidden, in_events, .reader.many = true};
    return list;
}

void tool_list_free(struct tool_list *list)
{
    if (list)
        buffer_release(&list->tool);
    free(list);
}

static bool has_match(struct slice patterns, struct slice name)
{
    for (struct slice pattern; slice_cut(patterns, '\n', &pattern, &patterns);)
        if (glob_matches(pattern, name))
            return true;
    return false;
}

static void end_tool(struct tool_list *list, struct buffer *out)
{
    if (list->is_allowed) {
        buffer_append(out, list->has_written ? SLICE(",") : SLICE(""));
        buffer_append(out, buffer_slice(&list->tool));
    }
    list->has_written |= list->is_allowed;
    list->is_allowed = false;
    buffer_release(&list->tool);
}

static void take_in_list(struct tool_list *list, enum json_token token, int depth,
                         struct slice bytes, struct buffer *out)
{
    struct slice text = json_reader_text(&list->reader);

    if (buffer_len(&list->tool))
        buffer_append(&list->tool, bytes);
    else if (token == JSON_TOKEN_OBJECT && depth == IN_TOOL)
        buffer_append(&list->tool, SLICE("{"));

    if (token == JSON_TOKEN_STRING && depth == IN_TOOL && list->at_key[IN_TOOL])
        list->is_allowed = buffer_len(&list->tool) && has_match(list->shown, text) &&
                           !has_match(list->hidden, text);
    if (token == JSON_TOKEN_OBJECT_END && depth == IN_LIST)
        end_tool(list, out);
    if (depth < IN_LIST) {
        buffer_append(out, SLICE("]"));
        list->in_list = list->has_written = false;
    }
}

static int feed_json(struct tool_list *list, struct slice input, struct buffer *out)
{
    static const char *const leading[] = {
        [IN_MESSAGE] = "result", [IN_RESULT] = "tools", [IN_TOOL] = "name"};
    struct json_reader *reader = &list->reader;

    while (input.len && !reader->fault) {
        struct slice bytes = input;
        bool at_top = reader->depth == 0;
        enum json_token token = json_read(reader, &input);

        bytes.len -= input.len;
        if (at_top)
            list->in_batch = token == JSON_TOKEN_ARRAY;

        int depth = reader->depth - list->in_batch;

        if (token == JSON_TOKEN_KEY && depth >= IN_MESSAGE && depth <= IN_TOOL)
            list->at_key[depth] = slice_equal(json_reader_text(reader), slice_of(leading[depth]));
        if (list->in_list) {
            take_in_list(list, token, depth, bytes, out);
            continue;
        }
        buffer_append(out, bytes);
        if (token == JSON_TOKEN_ARRAY && depth == IN_RESULT)
            list->at_key[IN_RESULT] = false;
        list->in_list = token == JSON_TOKEN_ARRAY && depth == IN_LIST && list->at_key[IN_MESSAGE] &&
                        list->at_key[IN_RESULT];
    }
    if (list->in_list)
        return reader->fault ? -EBADMSG : 0;
    buffer_append(out, input);
    return 0;
}

int tool_list_feed(struct tool_list *list, struct slice input, struct buffer *out)
{
    int status = list->in_events ? 0 : feed_json(list, input, out);

    for (struct slice piece; list->in_events && input.len && status == 0;) {
        enum event_piece kind = events_take(&list->line_state, &input, &piece);

        if (kind == EVENT_DATA)
            status = feed_json(list, piece, out);
        else if (kind == EVENT_END && list->in_list)
            status = -EBADMSG;
        else
            buffer_append(buffer_len(&list->tool) ? &list->tool : out, piece);
        if (kind == EVENT_END)
            json_reader_restart(&list->reader);
    }
    return buffer_len(&list->tool) > TOOL_MAX ? -EBADMSG : status;
}
