#include "gateway/reply/pattern.h"

#include "common/base/cursor.h"

void pattern_learn(struct pattern *pattern, struct slice event, struct slice text)
{
    if (event.len - text.len > sizeof(pattern->bytes))
        return;
    pattern->before = text.ptr - event.ptr;
    pattern->after = event.len - text.len - pattern->before;
    memcpy(mempcpy(pattern->bytes, event.ptr, pattern->before), text.ptr + text.len,
           pattern->after);
}

/* It stops at anything that is not one byte of the text, such as \u or the end of the line. */
static uint64_t pass_text(struct slice *input)
{
    uint64_t len = 0;

    for (; input->len > 1 && *input->ptr != '"' && *input->ptr != '\n'; len++) {
        bool is_escape = *input->ptr == '\\';

        if (is_escape && (!input->ptr[1] || !strchr("n\"\\trbf/", input->ptr[1])))
            break;
        *input = slice_skip(*input, 1 + is_escape);
    }
    return len;
}

bool pattern_take(const struct pattern *pattern, struct slice *input, uint64_t *text_len)
{
    struct cursor in = cursor_of(*input);

    if (!pattern->before || !cursor_accept(&in, (struct slice){pattern->bytes, pattern->before}))
        return false;
    *text_len = pass_text(&in.rest);
    if (!cursor_accept(&in, (struct slice){pattern->bytes + pattern->before, pattern->after}))
        return false;
    *input = in.rest;
    return true;
}
