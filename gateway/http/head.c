/* One pass over the lines. Running out of input is never a fault: it fails the cursor, and the
 * head is then incomplete. So any prefix of a good head is incomplete, wherever it was cut. */
#include "gateway/http/head.h"

#include <stddef.h>

#include "common/base/cleanup.h"
#include "common/base/cursor.h"
#include "gateway/http/framing.h"
#include "gateway/http/syntax.h"

/* Servers disagree on what an unknown method, or "get", means, and rules name methods. */
static const struct slice methods[] = {
    SLICE("GET"),       SLICE("POST"),   SLICE("CONNECT"),    SLICE("PUT"),   SLICE("DELETE"),
    SLICE("PATCH"),     SLICE("HEAD"),   SLICE("OPTIONS"),    SLICE("TRACE"), SLICE("PROPFIND"),
    SLICE("PROPPATCH"), SLICE("MKCOL"),  SLICE("COPY"),       SLICE("MOVE"),  SLICE("LOCK"),
    SLICE("UNLOCK"),    SLICE("REPORT"), SLICE("SEARCH"),     SLICE("MERGE"), SLICE("MKACTIVITY"),
    SLICE("CHECKOUT"),  SLICE("ACL"),    SLICE("MKCALENDAR"), SLICE("PURGE"), SLICE("LINK"),
    SLICE("UNLINK"),
};

static bool is_known_method(struct slice method)
{
    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (slice_equal(method, methods[i]))
            return true;
    return false;
}

static bool is_target_byte(uint8_t byte)
{
    return byte > ' ' && byte < 0x7f && byte != '#';
}

/* Whether any of eight bytes is below a space, or DEL. */
static bool has_control(uint64_t word)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t del = word ^ ones * 0x7f;

    return (((word - ones * ' ') & ~word) | ((del - ones) & ~del)) & ones * 0x80;
}

/* Most of a head is values, so they are read a word at a time. */
static struct slice take_text(struct cursor *in)
{
    size_t len = 0;

    for (uint64_t word; len + sizeof(word) <= in->rest.len; len += sizeof(word)) {
        memcpy(&word, in->rest.ptr + len, sizeof(word));
        if (has_control(word))
            break;
    }
    while (len < in->rest.len && is_text_byte(in->rest.ptr[len]))
        len++;
    return cursor_take(in, len);
}

/* False if something else comes next, and also, with the cursor failed, if the input ends first. */
static inline bool expect(struct cursor *in, struct slice literal)
{
    if (cursor_accept(in, literal))
        return true;
    if (slice_starts_with(literal, in->rest))
        in->failed = true;
    return false;
}

static int end_line(struct cursor *in, struct http_head *head, const char *otherwise)
{
    if (expect(in, HTTP_CRLF))
        return 0;
    if (slice_starts_with(in->rest, SLICE("\n"))) /* RFC 9112 §2.2 */
        return http_reject(head, "a line ends in LF without CR");
    return http_reject(head, otherwise);
}

static int take_version(struct cursor *in, struct http_head *head)
{
    head->minor_version = expect(in, SLICE("HTTP/1.1"));
    if (!head->minor_version && !expect(in, SLICE("HTTP/1.0"))) /* RFC 9112 §2.3 */
        return http_reject(head, "the protocol is neither HTTP/1.1 nor HTTP/1.0");
    return 0;
}

static int take_request_line(struct cursor *in, struct http_head *head)
{
    expect(in, HTTP_CRLF); /* RFC 9112 §2.2: some clients end a body with an empty line. */
    if (slice_starts_with(in->rest, SLICE("\x16")))
        return http_reject(head, "this is TLS; the gateway's address starts with http://");

    head->method = cursor_span(in, is_token_byte);
    if (!expect(in, SLICE(" ")) || !is_known_method(head->method)) /* RFC 9110 §9.1 */
        return http_reject(head, "the method is not one that the gateway knows");

    head->target = cursor_span(in, is_target_byte);
    if (!expect(in, SLICE(" ")) || head->target.len == 0) /* RFC 9112 §3.2 */
        return http_reject(head, "the target is empty, or has a byte that must be percent-encoded");

    if (take_version(in, head) < 0)
        return -EBADMSG;
    return end_line(in, head, "the request line goes on past its version"); /* RFC 9112 §3 */
}

static int take_status_line(struct cursor *in, struct http_head *head)
{
    if (take_version(in, head) < 0)
        return -EBADMSG;

    struct slice code = expect(in, SLICE(" ")) ? cursor_take(in, 3) : SLICE("");
    if (code.len == 0 || code.ptr[0] < '1' || code.ptr[0] > '9' || /* RFC 9112 §4 */
        code.ptr[1] < '0' || code.ptr[1] > '9' || code.ptr[2] < '0' || code.ptr[2] > '9')
        return http_reject(head, "the status is not a number of three digits");
    head->status = (code.ptr[0] - '0') * 100 + (code.ptr[1] - '0') * 10 + (code.ptr[2] - '0');

    head->reason = cursor_accept(in, SLICE(" ")) ? take_text(in) : SLICE("");
    return end_line(in, head, "the status line is malformed"); /* RFC 9112 §4 */
}

static int reject_name(const struct cursor *in, struct http_head *head, struct slice name)
{
    bool blank = in->rest.len && is_blank(in->rest.ptr[0]);

    if (blank && name.len == 0) /* RFC 9112 §5.2 */
        return http_reject(head, "a header line is folded, or starts with white space");
    if (blank) /* RFC 9112 §5.1 */
        return http_reject(head, "white space follows a header's name");
    /* RFC 9110 §5.1 */
    return http_reject(head, "a header's name is empty, lacks its colon or has a forbidden byte");
}

static int take_header(struct cursor *in, struct http_head *head)
{
    struct slice name = cursor_span(in, is_token_byte);

    if (name.len == 0 || !expect(in, SLICE(":")))
        return reject_name(in, head, name);

    struct slice value = take_text(in);
    if (end_line(in, head, "a header's value has a control byte") < 0) /* RFC 9110 §5.5 */
        return -EBADMSG;
    if (head->header_count == HTTP_HEADERS_MAX) { /* RFC 6585 §5 */
        head->fault = (struct http_fault){431, "the head has more than 256 headers"};
        return -EBADMSG;
    }

    struct http_header *header = &head->headers[head->header_count++];
    header->name = name;
    header->value = http_trim(value);
    http_header_classify(header);
    return 0;
}

static int take_headers(struct cursor *in, struct http_head *head)
{
    while (in->rest.len && in->rest.ptr[0] != '\r' && in->rest.ptr[0] != '\n')
        if (take_header(in, head) < 0)
            return -EBADMSG;
    return end_line(in, head, "a line starts with a stray CR"); /* RFC 9112 §2.2 */
}

/* Whether an empty line ends in the bytes after `seen`. */
static bool may_have_ended(struct slice bytes, size_t seen)
{
    struct slice line, rest = slice_skip(bytes, seen > 2 ? seen - 2 : 0);

    while (slice_cut(rest, '\n', &line, &rest))
        if (slice_starts_with(rest, HTTP_CRLF) || slice_starts_with(rest, SLICE("\n")))
            return true;
    return false;
}

static long parse(struct slice bytes, size_t seen, struct http_head *head,
                  int (*take_first_line)(struct cursor *, struct http_head *))
{
    bytes = slice_head(bytes, HTTP_HEAD_MAX);
    if (seen && bytes.len < HTTP_HEAD_MAX && !may_have_ended(bytes, seen))
        return 0;

    struct cursor in = cursor_of(bytes);
    memset(head, 0, offsetof(struct http_head, headers));

    bool past_first_line = take_first_line(&in, head) == 0;
    if (past_first_line && take_headers(&in, head) == 0)
        return bytes.len - in.rest.len;
    if (!in.failed)
        return -EBADMSG;
    if (bytes.len < HTTP_HEAD_MAX)
        return 0;

    /* RFC 6585 §5, RFC 9110 §15.5.15 */
    head->fault = past_first_line
                      ? (struct http_fault){431, "the head is longer than 64 KiB"}
                      : (struct http_fault){414, "the first line is longer than 64 KiB"};
    return -EBADMSG;
}

long http_request_parse(struct slice bytes, size_t seen, struct http_head *head)
{
    long len = parse(bytes, seen, head, take_request_line);

    return len > 0 && http_frame_request(head) < 0 ? -EBADMSG : len;
}

long http_response_parse(struct slice bytes, size_t seen, bool to_head_request,
                         struct http_head *head)
{
    long len = parse(bytes, seen, head, take_status_line);

    return len > 0 && http_frame_response(head, to_head_request) < 0 ? -EBADMSG : len;
}

struct slice http_head_value(const struct http_head *head, enum header_id id)
{
    for (size_t i = 0; http_head_has(head, id) && i < head->header_count; i++)
        if (head->headers[i].id == id)
            return head->headers[i].value;
    return SLICE("");
}
