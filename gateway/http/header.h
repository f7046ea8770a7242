/* One header field. Those that the gateway acts on are recognised once, as the head is parsed. */
#pragma once

#include <stdint.h>

#include "common/base/slice.h"

enum header_id {
    HEADER_OTHER,
    HEADER_ACCEPT_ENCODING,
    HEADER_AUTHORIZATION,
    HEADER_CONNECTION,
    HEADER_CONTENT_ENCODING,
    HEADER_CONTENT_LENGTH,
    HEADER_CONTENT_LOCATION,
    HEADER_CONTENT_TYPE,
    HEADER_DIGEST, /* Also Content-Digest, Repr-Digest and Content-MD5. */
    HEADER_EXPECT,
    HEADER_HOST,
    HEADER_HTTP2_SETTINGS,
    HEADER_KEEP_ALIVE,
    HEADER_LINK,
    HEADER_LOCATION,
    HEADER_OVERRIDE, /* Would replace the method, the path or the host that was allowed. */
    HEADER_PROXY_AUTHENTICATE,
    HEADER_PROXY_AUTHORIZATION,
    HEADER_PROXY_CONNECTION,
    HEADER_SEC_WEBSOCKET_EXTENSIONS,
    HEADER_TE,
    HEADER_TRAILER,
    HEADER_TRANSFER_ENCODING,
    HEADER_UPGRADE,
    HEADER_USER_AGENT,
    HEADER_X_API_KEY,
    HEADER_X_GOOG_API_KEY,
    HEADER_X_GOOG_UPLOAD_URL, /* Also X-Goog-Upload-Control-URL. */
    HEADER_ID_COUNT,
};

/* Sets of ids are masks of these bits. */
#define HEADER_BIT(id) (UINT32_C(1) << (id))

struct http_header {
    struct slice name, value; /* The value has no white space at either end. */
    enum header_id id;
    bool hop_by_hop; /* By its nature, or because Connection names it: never passed on. */
};

/* Sets `id` and `hop_by_hop` from the name. */
void http_header_classify(struct http_header *header);

/* Takes the next element off a comma-separated list, skipping empty ones. False at the end. */
bool http_list_next(struct slice *list, struct slice *element);

/* "text/plain" for "text/plain; charset=utf-8". */
struct slice http_without_parameters(struct slice value);

/* Without spaces and tabs at either end. */
struct slice http_trim(struct slice text);
