#include "gateway/http/tidy.h"

#include "gateway/http/syntax.h"

struct tidier {
    struct buffer *out;
    struct slice length; /* The first Content-Length. */
    bool may_continue;   /* The last line was written, and is a field. */
};

/* RFC 9110 §8.6: a length may be repeated, also as a list, if it is the same each time. */
static void write_lengths(struct tidier *tidier, struct slice list)
{
    struct slice length;

    if (list.len == 0)
        buffer_append(tidier->out, SLICE("\r\nContent-Length:"));
    while (http_list_next(&list, &length)) {
        if (!slice_equal(length, tidier->length))
            buffer_printf(tidier->out, "\r\nContent-Length: %.*s", SLICE_ARG(length));
        tidier->length = length;
    }
}

/* A line's end is written with the start of the next, so that a folded one can be joined to it. */
static bool write_line(struct tidier *tidier, struct slice line)
{
    struct slice name, value;

    if (is_blank(line.ptr[0])) { /* RFC 9112 §5.2 */
        buffer_append(tidier->out, SLICE(" "));
        buffer_append(tidier->out, http_trim(line));
        return tidier->may_continue;
    }
    if (!slice_cut(line, ':', &name, &value))
        return false;
    name = http_trim(name); /* RFC 9112 §5.1 */
    value = http_trim(value);
    tidier->may_continue = false;
    if (slice_equal_nocase(name, SLICE("content-length"))) {
        write_lengths(tidier, value);
    } else if (!slice_equal_nocase(name, SLICE("content-encoding")) ||
               !slice_equal_nocase(value, SLICE("none"))) {
        buffer_append(tidier->out, HTTP_CRLF);
        buffer_append(tidier->out, name);
        buffer_append(tidier->out, SLICE(": "));
        buffer_append(tidier->out, value);
        tidier->may_continue = true;
    }
    return true;
}

/* Gives the length of the head in `bytes`, 0 if it is not whole yet, or -EBADMSG. */
static long tidy(struct slice bytes, struct buffer *out)
{
    struct slice line, rest = slice_head(bytes, HTTP_HEAD_MAX);
    struct tidier tidier = {out};

    buffer_clear(out);
    if (!slice_starts_with(bytes, SLICE("HTTP/1.")))
        return -EBADMSG;
    while (slice_cut(rest, '\n', &line, &rest)) {
        if (!slice_ends_with(line, SLICE("\r")) || memchr(line.ptr, '\0', line.len))
            return -EBADMSG;
        if (--line.len == 0) {
            buffer_append(out, SLICE("\r\n\r\n"));
            return line.ptr + 2 - bytes.ptr;
        }
        if (line.ptr == bytes.ptr)
            buffer_append(out, line);
        else if (!write_line(&tidier, line))
            return -EBADMSG;
    }
    return bytes.len < HTTP_HEAD_MAX ? 0 : -EBADMSG;
}

long http_response_read(struct slice bytes, size_t seen, bool to_head_request,
                        struct http_head *head, struct buffer *storage)
{
    long len = http_response_parse(bytes, seen, to_head_request, head);

    if (len == 0 || (len > 0 && !slice_equal_nocase(http_head_value(head, HEADER_CONTENT_ENCODING),
                                                    SLICE("none"))))
        return len;
    if ((len = tidy(bytes, storage)) <= 0)
        return len;
    if (http_response_parse(buffer_slice(storage), 0, to_head_request, head) <= 0)
        return -EBADMSG;
    head->keep_alive = false;
    return len;
}
