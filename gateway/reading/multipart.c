#include "gateway/reading/multipart.h"

#include "gateway/http/header.h"

#define BOUNDARY_MAX 70
#define PART_HEAD_MAX 8192
#define CRLF SLICE("\r\n")

enum state { BEFORE_BOUNDARY, AFTER_BOUNDARY, IN_DATA, CLOSED };

static enum part_event fail(struct multipart *multipart, const char *fault)
{
    multipart->fault = fault;
    return PART_EVENT_NONE;
}

/* Counts the places where a careless parser could see the parameter, within quotes too. `value` is
 * the last one's, or empty if it is not plain. */
static size_t find_parameter(struct slice text, struct slice name, struct slice *value)
{
    struct slice each, rest;
    size_t count = 0;

    while (slice_cut(text, ';', &each, &text)) {
        slice_cut(text, ';', &each, &rest);
        slice_cut(each, '=', &each, &rest);
        each = http_trim(each);
        if (!slice_starts_with_nocase(each, name))
            continue;
        count++;
        rest = http_trim(rest);
        if (rest.len >= 2 && rest.ptr[0] == '"' && rest.ptr[rest.len - 1] == '"')
            rest = (struct slice){rest.ptr + 1, rest.len - 2};
        *value = each.len != name.len || memchr(rest.ptr, '"', rest.len) ||
                         memchr(rest.ptr, '\\', rest.len)
                     ? SLICE("")
                     : rest;
    }
    return count;
}

static size_t count_boundaries(struct slice text)
{
    size_t count = 0;

    for (; text.len; text = slice_skip(text, 1))
        count += slice_starts_with_nocase(text, SLICE("boundary="));
    return count;
}

void multipart_init(struct multipart *multipart, struct slice content_type)
{
    struct slice boundary = {0};

    *multipart = (struct multipart){0};
    if (find_parameter(content_type, SLICE("boundary"), &boundary) != 1 ||
        count_boundaries(content_type) != 1 || !boundary.len || boundary.len > BOUNDARY_MAX ||
        memchr(boundary.ptr, ',', boundary.len) || memchr(boundary.ptr, ' ', boundary.len))
        fail(multipart, "the form's Content-Type needs one plain boundary");
    buffer_printf(&multipart->delimiter, "--%.*s", SLICE_ARG(boundary));
}

void multipart_release(struct multipart *multipart)
{
    buffer_release(&multipart->name);
    buffer_release(&multipart->delimiter);
    buffer_release(&multipart->pending);
}

void multipart_feed(struct multipart *multipart, struct slice input)
{
    buffer_append(&multipart->pending, input);
}

static bool is_plain_transfer(struct slice value)
{
    return slice_equal_nocase(value, SLICE("binary")) || slice_equal_nocase(value, SLICE("8bit")) ||
           slice_equal_nocase(value, SLICE("7bit"));
}

/* A charset could make other text of the same bytes. */
static bool is_plain_type(struct slice value)
{
    struct slice charset = {0};
    size_t count = find_parameter(value, SLICE("charset"), &charset);

    return !slice_starts_with_nocase(value, SLICE("multipart")) &&
           (count == 0 || (count == 1 && (slice_equal_nocase(charset, SLICE("utf-8")) ||
                                          slice_equal_nocase(charset, SLICE("us-ascii")) ||
                                          slice_equal_nocase(charset, SLICE("iso-8859-1")))));
}

/* Each line of `head` ends with CRLF. */
static bool read_part_head(struct multipart *multipart, struct slice head)
{
    struct slice line, field, value, name = {0}, other;
    size_t names = 0;

    multipart->is_file = false;
    while (slice_cut(head, '\n', &line, &head)) {
        if (!slice_ends_with(line, SLICE("\r")) || memchr(line.ptr, '\r', --line.len) ||
            !slice_cut(line, ':', &field, &value) || http_trim(field).len != field.len)
            return false;
        value = http_trim(value);
        if (slice_equal_nocase(field, SLICE("Content-Disposition"))) {
            names += find_parameter(value, SLICE("name"), &name);
            multipart->is_file = find_parameter(value, SLICE("filename"), &other) > 0;
        } else if (slice_equal_nocase(field, SLICE("Content-Transfer-Encoding"))
                       ? !is_plain_transfer(value)
                       : slice_equal_nocase(field, SLICE("Content-Encoding")) ||
                             (slice_equal_nocase(field, SLICE("Content-Type")) &&
                              !is_plain_type(value))) {
            return false;
        }
    }
    buffer_clear(&multipart->name);
    buffer_append(&multipart->name, name);
    return names == 0 || (names == 1 && name.len);
}

static enum part_event give(struct multipart *multipart, enum part_event event, size_t len,
                            enum state next)
{
    multipart->given = len;
    multipart->state = next;
    return event;
}

static enum part_event after_boundary(struct multipart *multipart, struct slice pending)
{
    struct slice window = slice_head(pending, PART_HEAD_MAX);
    struct slice delimiter = buffer_slice(&multipart->delimiter);
    const char *end = memmem(window.ptr, window.len, "\r\n\r\n", 4);

    if (slice_starts_with(pending, SLICE("--")))
        return give(multipart, PART_EVENT_LAST, 2, CLOSED);
    if (!end)
        return window.len == PART_HEAD_MAX
                   ? fail(multipart, "a part of the form has more than 8 KiB of headers")
                   : PART_EVENT_NONE;

    struct slice head = slice_head(pending, end - pending.ptr + CRLF.len);

    if (!slice_starts_with(head, CRLF) ||
        memmem(head.ptr, head.len, delimiter.ptr, delimiter.len) ||
        !read_part_head(multipart, slice_skip(head, CRLF.len)))
        return fail(multipart, "a part of the form needs plain headers, one plain name, and no "
                               "encoding but UTF-8");
    return give(multipart, PART_EVENT_BEGIN, head.len + CRLF.len, IN_DATA);
}

static enum part_event in_data(struct multipart *multipart, struct slice pending,
                               struct slice *data)
{
    struct slice delimiter = buffer_slice(&multipart->delimiter);
    const char *found = memmem(pending.ptr, pending.len, delimiter.ptr, delimiter.len);
    size_t unsure = CRLF.len + delimiter.len;

    *data = slice_head(pending, found                  ? (size_t)(found - pending.ptr)
                                : pending.len > unsure ? pending.len - unsure
                                                       : 0);
    if (found && !slice_ends_with(*data, CRLF))
        return fail(multipart, "the form's boundary appears within a part");
    data->len -= found ? CRLF.len : 0;
    if (data->len)
        return give(multipart, PART_EVENT_DATA, data->len, IN_DATA);
    return found ? give(multipart, PART_EVENT_END, unsure, AFTER_BOUNDARY) : PART_EVENT_NONE;
}

static void skip_line_ends(struct buffer *pending)
{
    while (slice_starts_with(buffer_slice(pending), SLICE("\r")) ||
           slice_starts_with(buffer_slice(pending), SLICE("\n")))
        buffer_consume(pending, 1);
}

enum part_event multipart_next(struct multipart *multipart, struct slice *data)
{
    struct slice delimiter = buffer_slice(&multipart->delimiter);
    struct buffer *pending = &multipart->pending;

    buffer_consume(pending, multipart->given);
    multipart->given = 0;
    if (multipart->fault)
        return PART_EVENT_NONE;
    if (multipart->state == IN_DATA)
        return in_data(multipart, buffer_slice(pending), data);
    if (multipart->state != AFTER_BOUNDARY)
        skip_line_ends(pending);
    if (multipart->state == CLOSED)
        return buffer_len(pending) ? fail(multipart, "something follows the form")
                                   : PART_EVENT_NONE;
    if (multipart->state == BEFORE_BOUNDARY) {
        if (buffer_len(pending) < delimiter.len)
            return PART_EVENT_NONE;
        if (!slice_starts_with(buffer_slice(pending), delimiter))
            return fail(multipart, "the form does not start with its boundary");
        buffer_consume(pending, delimiter.len);
        multipart->state = AFTER_BOUNDARY;
    }
    return after_boundary(multipart, buffer_slice(pending));
}
