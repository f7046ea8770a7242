/* The lines are a path, a query and headers. A signature covers their canonical form, so that must
 * keep all that they say, and must not depend on how they are spelled. */
#include <ctype.h>

#include "common/base/memory.h"
#include "common/net/url_path.h"
#include "tests/fuzz/property.h"
#include "vaultd/inject/sigv4_canonical.h"

#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~%"

static void decode(struct buffer *out, struct slice text, char plus)
{
    for (size_t i = 0; i < text.len; i++) {
        const uint8_t *at = (const uint8_t *)text.ptr + i;

        if (*at == '%' && text.len - i > 2 && isxdigit(at[1]) && isxdigit(at[2])) {
            buffer_append_uint(out, strtoul((char[]){(char)at[1], (char)at[2], 0}, NULL, 16), 1);
            i += 2;
        } else {
            buffer_append_uint(out, *at == '+' ? plus : *at, 1);
        }
    }
}

static bool is_made_of(struct buffer *text, const char *bytes)
{
    return strspn(buffer_string(text), bytes) == buffer_len(text);
}

static void check_path(struct slice path)
{
    AUTO(buffer_release) struct buffer twice = {0}, once = {0}, merged = {0}, back = {0};

    canonical_path(&once, path, true);
    canonical_path(&twice, path, false);
    REQUIRE(is_made_of(&once, UNRESERVED "/") && is_made_of(&twice, UNRESERVED "/"));

    for (size_t i = 0; i < path.len; i++)
        if (i == 0 || path.ptr[i] != '/' || path.ptr[i - 1] != '/')
            buffer_append_uint(&merged, (uint8_t)path.ptr[i], 1);
    decode(&back, buffer_slice(&twice), '+');
    REQUIRE(slice_equal(buffer_slice(&back), buffer_slice(&merged)));

    buffer_clear(&back);
    buffer_clear(&merged);
    decode(&back, buffer_slice(&once), '+');
    decode(&merged, path, '+');
    REQUIRE(slice_equal(buffer_slice(&back), buffer_slice(&merged)));
}

/* How often each decoded pair occurs. */
static json_t *pairs_of(struct slice query)
{
    json_t *counts = json_object();
    struct slice field, parts[2];

    while (query.len) {
        AUTO(buffer_release) struct buffer key = {0};

        slice_cut(query, '&', &field, &query);
        slice_cut(field, '=', &parts[0], &parts[1]);
        for (size_t i = 0; field.len && i < ARRAY_LEN(parts); i++) {
            AUTO(buffer_release) struct buffer plain = {0};

            decode(&plain, parts[i], ' ');
            hex_encode(&key, buffer_slice(&plain));
            buffer_append(&key, SLICE(" "));
        }
        if (field.len)
            json_object_set_new(counts, buffer_string(&key),
                                json_integer(json_number_at(counts, buffer_string(&key)) + 1));
    }
    return counts;
}

static void check_query(struct slice query)
{
    AUTO(buffer_release) struct buffer canonical = {0}, turned = {0}, again = {0};
    struct slice first, rest;

    canonical_query(&canonical, query);
    REQUIRE(is_made_of(&canonical, UNRESERVED "&="));

    AUTO(json_decref) json_t *sent = pairs_of(query);
    AUTO(json_decref) json_t *covered = pairs_of(buffer_slice(&canonical));
    REQUIRE(json_equal(sent, covered));

    slice_cut(buffer_slice(&canonical), '&', &first, &rest);
    buffer_printf(&turned, "%.*s&%.*s", SLICE_ARG(rest), SLICE_ARG(first));
    canonical_query(&again, buffer_slice(&turned));
    REQUIRE(slice_equal(buffer_slice(&again), buffer_slice(&canonical)));
}

static size_t count_visible(struct slice text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.len; i++)
        count += !isblank((uint8_t)text.ptr[i]);
    return count;
}

static void check_headers(struct slice text)
{
    AUTO(buffer_release) struct buffer lines = {0}, names = {0};
    AUTO(json_decref) json_t *headers = json_array();
    struct slice line, name, value, listed;
    size_t visible = 0;

    /* As the gateway's parser and JSON let them through. */
    while (text.len) {
        slice_cut(text, '\n', &line, &text);
        if (line.len && isalpha((uint8_t)line.ptr[0]) && !memchr(line.ptr, 0, line.len) &&
            json_array_append_new(headers, json_pack("{s:s%,s:s%}", "name", line.ptr, (size_t)1,
                                                     "value", line.ptr + 1, line.len - 1)) == 0)
            visible += count_visible(slice_skip(line, 1)) + 1; /* With its colon or comma. */
    }
    canonical_headers(&lines, &names, headers);

    struct slice rest = buffer_slice(&lines), list = buffer_slice(&names);

    for (char previous = 0; list.len; previous = name.ptr[0]) {
        slice_cut(list, ';', &listed, &list);
        REQUIRE(slice_cut(rest, '\n', &line, &rest) && slice_cut(line, ':', &name, &value));
        REQUIRE(slice_equal(name, listed) && islower(name.ptr[0]) && name.ptr[0] > previous);
        REQUIRE(!memchr(value.ptr, '\t', value.len) && !memmem(value.ptr, value.len, "  ", 2));
        visible -= count_visible(value) + 1;
    }
    REQUIRE(visible == 0);
}

static bool check(struct slice input)
{
    struct slice path, query;
    AUTO(free) char *storage = xmalloc(input.len + 1);

    slice_cut(input, '\n', &path, &input);
    slice_cut(input, '\n', &query, &input);
    if (!slice_starts_with(path, SLICE("/")) ||
        http_path_normalise(path, storage, &(struct slice){0}, &(const char *){0}) < 0)
        return false;
    check_path(path);
    check_query(query);
    check_headers(input);
    return true;
}

static void seed(seed_sink add)
{
    add(SLICE("/bucket//a%20b+c/\nb=2&a=%7e+x&&a&a-b=%zz=\nX  one \t two\nhhost\nxthree"));
    add(SLICE("/\nAction=List&Version=2010-05-08\nc\nC \"a  b\""));
}

const struct property sigv4_property = {seed, check};
