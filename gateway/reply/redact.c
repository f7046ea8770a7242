/* Each step looks at the held bytes and the input as one text. It masks every match, overlapping
 * ones too, and holds back the longest end that could grow into one. That end is the start of a
 * form, so the redactor points at it in the mask and needs no memory of its own. */
#include "gateway/reply/redact.h"

static const char *find(struct slice text, size_t from, struct slice form)
{
    return memmem(text.ptr + from, text.len - from, form.ptr, form.len);
}

/* Masks the matches that start before `limit`, and gives the offset at which the last one ends. */
static size_t cover_matches(const struct mask *mask, char *text, size_t len, size_t limit)
{
    AUTO(buffer_release) struct buffer copy = {.sensitive = true};
    struct slice original = {text, len};
    size_t furthest = 0;

    for (const struct slice *form = mask->forms; form < mask->forms + mask->count; form++) {
        size_t from = 0;

        for (const char *match; (match = find(original, from, *form));) {
            size_t start = match - original.ptr;

            if (start >= limit)
                break;
            /* Masking would hide a match that overlaps this one. Matches are rare. */
            if (original.ptr == text) {
                buffer_append(&copy, original);
                original = buffer_slice(&copy);
            }
            memset(text + start, REDACT_BYTE, form->len);
            if (start + form->len > furthest)
                furthest = start + form->len;
            from = start + 1;
        }
    }
    return furthest;
}

/* The longest start of a form, short of the whole, with which `text` ends. */
static struct slice possible_start(const struct mask *mask, struct slice text)
{
    struct slice longest = SLICE("");
    const char *end = text.ptr + text.len;

    for (const struct slice *form = mask->forms; form < mask->forms + mask->count; form++) {
        const char *at = end - (text.len < form->len ? text.len : form->len - 1);

        for (; (at = memchr(at, form->ptr[0], end - at)) && (size_t)(end - at) > longest.len; at++)
            if (memcmp(at, form->ptr, end - at) == 0)
                longest = slice_head(*form, end - at);
    }
    return longest;
}

void mask_apply(const struct mask *mask, char *text, size_t len)
{
    if (mask && len)
        cover_matches(mask, text, len, len);
}

static void step(struct redactor *redactor, struct slice input, bool last, struct buffer *out)
{
    struct slice held = redactor->held;
    size_t len = held.len + input.len;

    if (len == 0)
        return;

    char *text = buffer_reserve(out, len);
    if (held.len)
        memcpy(text, held.ptr, held.len);
    memcpy(text + held.len, input.ptr, input.len);

    redactor->held = last ? SLICE("") : possible_start(redactor->mask, (struct slice){text, len});
    size_t decided = len - redactor->held.len;
    size_t furthest = cover_matches(redactor->mask, text, len, decided);

    memset(text, REDACT_BYTE, redactor->covered);
    if (redactor->covered > furthest)
        furthest = redactor->covered;
    redactor->covered = furthest > decided ? furthest - decided : 0;
    memset(text + decided, 0, len - decided);
    buffer_commit(out, decided);
}

void redactor_feed(struct redactor *redactor, struct slice input, struct buffer *out)
{
    if (!redactor->mask)
        buffer_append(out, input);
    else if (input.len)
        step(redactor, input, false, out);
}

void redactor_finish(struct redactor *redactor, struct buffer *out)
{
    step(redactor, SLICE(""), true, out);
}
