/* Each step looks at the held bytes and the input as one text. It masks every match, overlapping
 * ones too, and holds back the longest end that might grow into one.
 *
 * The runtime can often choose what a provider sends back, and it sees where each piece ends. If
 * only true prefixes were held, it could guess the credential a byte at a time. So what is held
 * depends on the anchor alone, which is "sk-" or its like, and comparisons take constant time. */
#include "gateway/reply/redact.h"

#include "gateway/json/scan.h"

typedef char lanes __attribute__((vector_size(16)));

static lanes load(const char *bytes)
{
    lanes loaded;

    memcpy(&loaded, bytes, sizeof(loaded));
    return loaded;
}

static bool any(lanes flags)
{
    uint64_t halves[2];

    memcpy(halves, &flags, sizeof(halves));
    return halves[0] | halves[1];
}

/* CRYPTO_memcmp() goes byte by byte, which a reply full of anchors would make slow. */
static bool equal_in_constant_time(const char *text, struct slice form)
{
    lanes difference = {0};
    size_t i = 0;

    for (; i + sizeof(lanes) <= form.len; i += sizeof(lanes))
        difference |= load(text + i) ^ load(form.ptr + i);
    for (; i < form.len; i++)
        difference[0] |= text[i] ^ form.ptr[i];
    return !any(difference);
}

/* The first offset from `at` with the form's anchor, or with as much of it as the text has room
 * for; else the text's length. */
static size_t next_anchor(struct slice text, size_t at, struct slice form)
{
    struct slice anchor = slice_head(form, REDACT_ANCHOR_LEN);

    for (; at < text.len; at++)
        if (text.ptr[at] == anchor.ptr[0] &&
            slice_starts_with(anchor, slice_head(slice_skip(text, at), anchor.len)))
            break;
    return at;
}

/* Masks the matches that start before `limit`, and gives the offset at which the last one ends. */
static size_t cover_matches(const struct mask *mask, char *text, size_t len, size_t limit)
{
    AUTO(buffer_release) struct buffer copy = {.sensitive = true};
    struct slice original = {text, len};
    size_t furthest = 0;

    for (size_t at = 0; at < limit && at + mask->shortest <= len; at++) {
        if (mask->shortest >= SCAN_ANCHOR_LEN)
            at += scanner->to_anchor(slice_skip(original, at), mask->forms, mask->count);
        for (const struct slice *form = mask->forms; form < mask->forms + mask->count; form++) {
            if (at >= limit || at + form->len > len || original.ptr[at] != form->ptr[0] ||
                !equal_in_constant_time(original.ptr + at, *form))
                continue;
            /* Masking would hide a match that overlaps this one. Matches are rare. */
            if (original.ptr == text) {
                buffer_append(&copy, original);
                original.ptr = copy.data;
            }
            memset(text + at, REDACT_BYTE, form->len);
            if (at + form->len > furthest)
                furthest = at + form->len;
        }
    }
    return furthest;
}

static bool ends_word(uint8_t byte, struct slice form)
{
    return (byte <= ' ' || byte == '"') && !memchr(form.ptr, byte, form.len);
}

/* Where the text's last word starts to look like a form that is not yet whole; else its length. */
static size_t undecided_from(const struct mask *mask, struct slice text)
{
    size_t earliest = text.len;

    for (const struct slice *form = mask->forms; form < mask->forms + mask->count; form++) {
        size_t at = text.len;

        while (at > 0 && text.len - at + 1 < form->len && !ends_word(text.ptr[at - 1], *form))
            at--;
        at = next_anchor(text, at, *form);
        if (at < earliest)
            earliest = at;
    }
    return earliest;
}

void mask_apply(const struct mask *mask, char *text, size_t len)
{
    if (mask && len)
        cover_matches(mask, text, len, len);
}

static void step(struct redactor *redactor, struct slice input, bool last, struct buffer *out)
{
    struct slice held = buffer_slice(&redactor->held);
    size_t len = held.len + input.len, covered = redactor->covered;

    if (len == 0)
        return;

    char *text = buffer_reserve(out, len);
    memcpy(text, held.ptr, held.len);
    memcpy(text + held.len, input.ptr, input.len);
    redactor_release(redactor);

    size_t decided = last ? len : undecided_from(redactor->mask, (struct slice){text, len});
    if (decided < len) {
        redactor->held.sensitive = true;
        buffer_append(&redactor->held, (struct slice){text + decided, len - decided});
    }

    size_t furthest = cover_matches(redactor->mask, text, len, decided);
    memset(text, REDACT_BYTE, covered);
    if (covered > furthest)
        furthest = covered;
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

void redactor_release(struct redactor *redactor)
{
    buffer_release(&redactor->held);
    redactor->covered = 0;
}
