#include "gateway/http/header.h"

#include "common/base/cleanup.h"
#include "gateway/http/syntax.h"

_Static_assert(HEADER_ID_COUNT <= 32, "a set of ids must fit in a uint32_t");

/* RFC 9110 §5.6.2 */
const bool http_token_bytes[256] = {
    ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['a' ... 'z'] = true, ['#' ... '\''] = true,
    ['!'] = true,         ['*'] = true,         ['+'] = true,         ['-'] = true,
    ['.'] = true,         ['^'] = true,         ['_'] = true,         ['`'] = true,
    ['|'] = true,         ['~'] = true,
};

/* RFC 9110 §7.6.1. Trailer is among them because trailers are dropped. */
#define HOP_BY_HOP                                                                                 \
    (HEADER_BIT(HEADER_CONNECTION) | HEADER_BIT(HEADER_HTTP2_SETTINGS) |                           \
     HEADER_BIT(HEADER_KEEP_ALIVE) | HEADER_BIT(HEADER_PROXY_AUTHENTICATE) |                       \
     HEADER_BIT(HEADER_PROXY_AUTHORIZATION) | HEADER_BIT(HEADER_PROXY_CONNECTION) |                \
     HEADER_BIT(HEADER_TE) | HEADER_BIT(HEADER_TRAILER) | HEADER_BIT(HEADER_TRANSFER_ENCODING) |   \
     HEADER_BIT(HEADER_UPGRADE))

/* By the length of the name. */
static const struct known_header {
    const char *name;
    enum header_id id;
} known[][5] = {
    [2] = {{"te", HEADER_TE}},
    [4] = {{"host", HEADER_HOST}, {"link", HEADER_LINK}},
    [6] = {{"expect", HEADER_EXPECT}, {"digest", HEADER_DIGEST}, {"x-host", HEADER_OVERRIDE}},
    [7] = {{"upgrade", HEADER_UPGRADE}, {"trailer", HEADER_TRAILER}},
    [8] = {{"location", HEADER_LOCATION}},
    [9] = {{"x-api-key", HEADER_X_API_KEY}, {"forwarded", HEADER_OVERRIDE}},
    [10] = {{"connection", HEADER_CONNECTION},
            {"user-agent", HEADER_USER_AGENT},
            {"keep-alive", HEADER_KEEP_ALIVE}},
    [11] = {{"content-md5", HEADER_DIGEST}, {"repr-digest", HEADER_DIGEST}},
    [12] = {{"content-type", HEADER_CONTENT_TYPE}},
    [13] = {{"authorization", HEADER_AUTHORIZATION},
            {"x-http-method", HEADER_OVERRIDE},
            {"x-rewrite-url", HEADER_OVERRIDE}},
    [14] = {{"content-length", HEADER_CONTENT_LENGTH},
            {"x-goog-api-key", HEADER_X_GOOG_API_KEY},
            {"content-digest", HEADER_DIGEST},
            {"http2-settings", HEADER_HTTP2_SETTINGS},
            {"x-original-url", HEADER_OVERRIDE}},
    [15] = {{"accept-encoding", HEADER_ACCEPT_ENCODING}, {"x-original-host", HEADER_OVERRIDE}},
    [16] = {{"content-encoding", HEADER_CONTENT_ENCODING},
            {"content-location", HEADER_CONTENT_LOCATION},
            {"proxy-connection", HEADER_PROXY_CONNECTION},
            {"x-forwarded-host", HEADER_OVERRIDE}},
    [17] = {{"transfer-encoding", HEADER_TRANSFER_ENCODING},
            {"x-goog-upload-url", HEADER_X_GOOG_UPLOAD_URL},
            {"x-method-override", HEADER_OVERRIDE}},
    [18] = {{"proxy-authenticate", HEADER_PROXY_AUTHENTICATE}},
    [19] = {{"proxy-authorization", HEADER_PROXY_AUTHORIZATION}},
    [22] = {{"x-http-method-override", HEADER_OVERRIDE}},
    [24] = {{"sec-websocket-extensions", HEADER_SEC_WEBSOCKET_EXTENSIONS}},
    [25] = {{"x-goog-upload-control-url", HEADER_X_GOOG_UPLOAD_URL}},
};

enum spelling { SPELLING_OTHER, SPELLING_SAME, SPELLING_UNDERSCORED };

/* `name` is a token and as long as `lower`, so one bit folds its case. */
static enum spelling compare_name(struct slice name, const char *lower)
{
    enum spelling spelling = SPELLING_SAME;

    for (size_t i = 0; i < name.len; i++) {
        if ((name.ptr[i] | 0x20) == lower[i])
            continue;
        if (name.ptr[i] != '_' || lower[i] != '-')
            return SPELLING_OTHER;
        spelling = SPELLING_UNDERSCORED;
    }
    return spelling;
}

void http_header_classify(struct http_header *header)
{
    header->id = HEADER_OTHER;
    header->hop_by_hop = false;
    if (header->name.len >= ARRAY_LEN(known))
        return;

    const struct known_header *row = known[header->name.len];
    for (size_t i = 0; i < ARRAY_LEN(known[0]) && row[i].name; i++) {
        enum spelling spelling = compare_name(header->name, row[i].name);

        if (spelling == SPELLING_OTHER)
            continue;
        /* CGI-style servers read "_" as "-" (RFC 3875 §4.1.18), so a look-alike of a header that
         * the gateway controls means nothing here and goes no further. */
        header->id = spelling == SPELLING_SAME ? row[i].id : HEADER_OTHER;
        header->hop_by_hop = spelling == SPELLING_UNDERSCORED || HOP_BY_HOP & HEADER_BIT(row[i].id);
        return;
    }
}

struct slice http_trim(struct slice text)
{
    while (text.len && is_blank(text.ptr[0]))
        text = slice_skip(text, 1);
    while (text.len && is_blank(text.ptr[text.len - 1]))
        text.len--;
    return text;
}

struct slice http_without_parameters(struct slice value)
{
    struct slice parameters;

    slice_cut(value, ';', &value, &parameters);
    return http_trim(value);
}

bool http_list_next(struct slice *list, struct slice *element)
{
    while (list->len) {
        slice_cut(*list, ',', element, list);
        *element = http_trim(*element);
        if (element->len)
            return true;
    }
    return false;
}
