#include "gateway/http/framing.h"

#include "common/base/text.h"
#include "gateway/http/syntax.h"

/* Each option is looked for among all the headers, so their number is bounded. */
#define CONNECTION_OPTIONS_MAX 32

struct framing_fields {
    uint32_t repeated; /* The HEADER_BIT() of each header that came twice. */
    size_t option_count;
    bool close, keep_alive, upgrade, names_websocket, expects_continue;
};

static bool list_has(struct slice list, struct slice wanted)
{
    struct slice element;

    while (http_list_next(&list, &element))
        if (slice_equal_nocase(element, wanted))
            return true;
    return false;
}

static void mark_hop_by_hop(struct http_head *head, struct slice name)
{
    for (size_t i = 0; i < head->header_count; i++)
        if (slice_equal_nocase(head->headers[i].name, name))
            head->headers[i].hop_by_hop = true;
}

static int read_connection(struct http_head *head, struct slice list, struct framing_fields *found)
{
    struct slice option;

    while (http_list_next(&list, &option)) {
        if (++found->option_count > CONNECTION_OPTIONS_MAX)
            return http_reject(head, "Connection lists more than 32 options");
        if (slice_equal_nocase(option, SLICE("keep-alive")))
            found->keep_alive = true;
        else if (slice_equal_nocase(option, SLICE("close")))
            found->close = true;
        else if (slice_equal_nocase(option, SLICE("upgrade")))
            found->upgrade = true;
        else
            mark_hop_by_hop(head, option);
    }
    return 0;
}

static int survey(struct http_head *head, struct framing_fields *found)
{
    uint32_t before = 0;

    for (size_t i = 0; i < head->header_count; i++) {
        const struct http_header *header = &head->headers[i];

        found->repeated |= before & HEADER_BIT(header->id);
        before |= HEADER_BIT(header->id);
        switch (header->id) {
        case HEADER_CONNECTION:
        case HEADER_PROXY_CONNECTION:
            if (read_connection(head, header->value, found) < 0)
                return -EBADMSG;
            break;
        case HEADER_UPGRADE:
            found->names_websocket |= list_has(header->value, SLICE("websocket"));
            break;
        case HEADER_EXPECT:
            found->expects_continue |= list_has(header->value, SLICE("100-continue"));
            break;
        default:
            break;
        }
    }
    head->present = before;
    head->keep_alive = !found->close && (head->minor_version == 1 || found->keep_alive);
    return 0;
}

/* Parsers differ on whether a tab may follow the value, and so on where the body ends. */
static bool ends_in_tab(struct slice value)
{
    const char *behind = value.ptr + value.len; /* The line's CR stops the search. */

    return behind[strspn(behind, " ")] == '\t';
}

static int read_transfer_encoding(struct http_head *head, const struct framing_fields *found)
{
    struct slice coding = http_head_value(head, HEADER_TRANSFER_ENCODING);

    if (http_head_has(head, HEADER_CONTENT_LENGTH)) /* RFC 9112 §6.3, rule 3 */
        return http_reject(head, "both Content-Length and Transfer-Encoding are present");
    if (head->minor_version == 0) /* RFC 9112 §6.1 */
        return http_reject(head, "HTTP/1.0 has no Transfer-Encoding");
    if (found->repeated & HEADER_BIT(HEADER_TRANSFER_ENCODING) || /* RFC 9112 §6.1 */
        !slice_equal_nocase(coding, SLICE("chunked")) || ends_in_tab(coding))
        return http_reject(head, "Transfer-Encoding must be chunked, once and alone");
    head->framing = FRAMING_CHUNKED;
    return 0;
}

static int read_content_length(struct http_head *head, const struct framing_fields *found)
{
    struct slice digits = http_head_value(head, HEADER_CONTENT_LENGTH);

    if (found->repeated & HEADER_BIT(HEADER_CONTENT_LENGTH)) /* RFC 9110 §8.6 */
        return http_reject(head, "Content-Length is repeated");
    /* RFC 9112 §6.3, rule 5 */
    if (text_parse_uint(digits, INT64_MAX, &head->content_length) < 0 || ends_in_tab(digits))
        return http_reject(head, "Content-Length is not a plain decimal number");
    head->framing = FRAMING_LENGTH;
    return 0;
}

static int read_framing(struct http_head *head, struct framing_fields *found)
{
    head->framing = FRAMING_NONE;
    head->content_length = 0;
    if (survey(head, found) < 0)
        return -EBADMSG;
    if (http_head_has(head, HEADER_TRANSFER_ENCODING))
        return read_transfer_encoding(head, found);
    if (http_head_has(head, HEADER_CONTENT_LENGTH))
        return read_content_length(head, found);
    return 0;
}

int http_frame_request(struct http_head *head)
{
    struct framing_fields found = {0};

    if (read_framing(head, &found) < 0)
        return -EBADMSG;

    bool has_body = head->framing == FRAMING_CHUNKED || head->content_length > 0;
    bool tunnel = slice_equal(head->method, SLICE("CONNECT"));
    bool modern = head->minor_version == 1;

    if (found.repeated & HEADER_BIT(HEADER_HOST)) /* RFC 9112 §3.2 */
        return http_reject(head, "Host is repeated");
    if (modern && !tunnel && !http_head_has(head, HEADER_HOST)) /* RFC 9112 §3.2 */
        return http_reject(head, "Host is missing");
    if (tunnel && has_body) /* RFC 9110 §9.3.6 */
        return http_reject(head, "CONNECT cannot have a body");

    /* HTTP/1.0 has neither: RFC 9110 §10.1.1 and §7.8. */
    head->expects_continue = modern && has_body && found.expects_continue;
    head->websocket = modern && !has_body && found.upgrade && found.names_websocket &&
                      slice_equal(head->method, SLICE("GET"));
    return 0;
}

int http_frame_response(struct http_head *head, bool to_head_request)
{
    struct framing_fields found = {0};

    if (read_framing(head, &found) < 0)
        return -EBADMSG;

    /* RFC 9112 §6.3, rules 1 and 8 */
    if (to_head_request || head->status < 200 || head->status == 204 || head->status == 304)
        head->framing = FRAMING_NONE;
    else if (head->framing == FRAMING_NONE)
        head->framing = FRAMING_UNTIL_CLOSE;

    if (head->framing == FRAMING_UNTIL_CLOSE || head->status == 101)
        head->keep_alive = false;
    head->expects_continue = false;
    head->websocket = head->status == 101 && found.upgrade && found.names_websocket;
    return 0;
}
