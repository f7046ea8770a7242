#include "vaultd/inject/sigv4_canonical.h"

#include <ctype.h>

#include "common/base/cursor.h"
#include "common/base/memory.h"
#include "vaultd/inject/inject.h"

struct pair {
    struct buffer name, value;
    size_t position;
};

struct pairs {
    struct pair *items;
    size_t count;
};

static void auto_pairs_release(struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        buffer_release(&pairs->items[i].name);
        buffer_release(&pairs->items[i].value);
    }
    free(pairs->items);
}

static int compare_bytes(const struct buffer *a, const struct buffer *b)
{
    size_t a_len = buffer_len(a), b_len = buffer_len(b);
    int order = memcmp(buffer_slice(a).ptr, buffer_slice(b).ptr, a_len < b_len ? a_len : b_len);

    return order ? order : (a_len > b_len) - (a_len < b_len);
}

static int by_name_and_value(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    int order = compare_bytes(&a->name, &b->name);

    return order ? order : compare_bytes(&a->value, &b->value);
}

static int by_name_and_position(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    int order = compare_bytes(&a->name, &b->name);

    return order ? order : a->position < b->position ? -1 : 1;
}

static void sort_pairs(struct pairs *pairs, int (*compare)(const void *, const void *))
{
    if (pairs->count)
        qsort(pairs->items, pairs->count, sizeof(struct pair), compare);
}

void canonical_path(struct buffer *out, struct slice path, bool s3)
{
    struct slice segment, rest = path;
    size_t start = buffer_len(out);

    if (s3) {
        percent_encode(out, path.len ? path : SLICE("/"), "/%");
        return;
    }

    /* Of normalising, only empty segments are left to drop: the gateway refuses dot segments. */
    while (rest.len) {
        slice_cut(rest, '/', &segment, &rest);
        if (segment.len)
            buffer_append(out, SLICE("/"));
        percent_encode(out, segment, "");
    }
    if (buffer_len(out) == start || slice_ends_with(path, SLICE("/")))
        buffer_append(out, SLICE("/"));
}

/* AWS decodes a query and signs its own spelling of it, whichever the client chose. */
static void respell(struct buffer *out, struct slice text)
{
    AUTO(buffer_release) struct buffer decoded = {0};
    struct cursor cursor = cursor_of(text);

    while (cursor.rest.len) {
        struct slice escape = slice_head(cursor.rest, 3);

        if (escape.len == 3 && escape.ptr[0] == '%' &&
            hex_decode(&decoded, slice_skip(escape, 1)) == 0)
            cursor_take(&cursor, 3);
        else if (cursor_accept(&cursor, SLICE("+")))
            buffer_append(&decoded, SLICE(" "));
        else
            buffer_append(&decoded, cursor_take(&cursor, 1));
    }
    percent_encode(out, buffer_slice(&decoded), "");
}

void canonical_query(struct buffer *out, struct slice query)
{
    AUTO(pairs_release) struct pairs pairs = {0};
    struct slice field, name, value;

    while (query.len) {
        slice_cut(query, '&', &field, &query);
        if (field.len == 0)
            continue;

        struct pair *pair = ARRAY_PUSH(pairs.items, pairs.count);
        slice_cut(field, '=', &name, &value);
        respell(&pair->name, name);
        respell(&pair->value, value);
    }

    sort_pairs(&pairs, by_name_and_value);
    for (size_t i = 0; i < pairs.count; i++)
        buffer_printf(out, "%s%s=%s", i ? "&" : "", buffer_string(&pairs.items[i].name),
                      buffer_string(&pairs.items[i].value));
}

static bool is_blank(uint8_t byte)
{
    return isblank(byte);
}

static bool is_not_blank(uint8_t byte)
{
    return !isblank(byte);
}

static void append_squeezed(struct buffer *out, struct slice value)
{
    struct cursor cursor = cursor_of(value);

    cursor_span(&cursor, is_blank);
    while (cursor.rest.len) {
        buffer_append(out, cursor_span(&cursor, is_not_blank));
        cursor_span(&cursor, is_blank);
        if (cursor.rest.len)
            buffer_append(out, SLICE(" "));
    }
}

void canonical_headers(struct buffer *lines, struct buffer *names, const json_t *headers)
{
    AUTO(pairs_release) struct pairs pairs = {0};
    const json_t *header;
    size_t index;

    json_array_foreach(headers, index, header) {
        struct pair *pair = ARRAY_PUSH(pairs.items, pairs.count);

        pair->position = index;
        pair->value.sensitive = true; /* It may be the session token. */
        for (const char *c = json_text_at(header, "name"); *c; c++)
            buffer_append_uint(&pair->name, tolower((uint8_t)*c), 1);
        append_squeezed(&pair->value, slice_of(json_text_at(header, "value")));
    }

    /* The values of a repeated header join, in the order in which they were sent. */
    sort_pairs(&pairs, by_name_and_position);
    for (size_t i = 0; i < pairs.count; i++) {
        struct pair *pair = &pairs.items[i];

        if (i > 0 && compare_bytes(&pair[-1].name, &pair->name) == 0) {
            buffer_append(lines, SLICE(","));
        } else {
            buffer_printf(lines, "%s%s:", i ? "\n" : "", buffer_string(&pair->name));
            buffer_printf(names, "%s%s", i ? ";" : "", buffer_string(&pair->name));
        }
        buffer_append(lines, buffer_slice(&pair->value));
    }
    buffer_append(lines, SLICE("\n"));
}
